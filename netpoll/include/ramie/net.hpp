// Sockets whose calls park the fiber, not the thread.
#pragma once

#include <ramie/net/adopt.hpp>
#include <ramie/net/datagram.hpp>
#include <ramie/net/endpoint.hpp>
#include <ramie/net/resolve.hpp>
#include <ramie/net/serve.hpp>
#include <ramie/net/session.hpp>
#include <ramie/net/tcp.hpp>
#include <ramie/net/unix.hpp>
