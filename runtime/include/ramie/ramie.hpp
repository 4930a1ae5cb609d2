// The runtime: fibers, time, cancellation and synchronisation. Any call into it may come back on another thread, so
// carry neither errno nor a thread_local across one.
#pragma once

#include <ramie/blocking.hpp>
#include <ramie/cancel.hpp>
#include <ramie/errors.hpp>
#include <ramie/fiber.hpp>
#include <ramie/options.hpp>
#include <ramie/run.hpp>
#include <ramie/sleep.hpp>
