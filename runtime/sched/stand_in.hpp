#pragma once

#include <ramie/detail/instant.hpp>

namespace ramie::sched {

/// gopark for an ordinary thread. Tells whether it returns before `limit`.
bool park_thread(detail::Instant limit) noexcept;

}  // namespace ramie::sched
