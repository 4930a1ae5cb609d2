#pragma once

#include <cstddef>

namespace ramie::sched {

/// At the end of the runtime: sends the pool's threads away.
void close_blocking_pool() noexcept;

/// Threads that are stuck in a job which nobody waits for any more.
std::size_t abandoned_threads() noexcept;

}  // namespace ramie::sched
