// For tests: schedules that can be replayed, and connections that misbehave on purpose.
#pragma once

#include <ramie/memory_stream.hpp>
#include <ramie/simulate.hpp>
