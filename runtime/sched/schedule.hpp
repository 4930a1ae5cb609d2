#pragma once

#include "runtime/sched/m.hpp"
#include "runtime/sched/p.hpp"

namespace ramie::sched {

/// An M's life on g0, starting with `first` if that is not null. Returns when the M is no longer needed.
void schedule(M& m, P* first) noexcept;

}  // namespace ramie::sched
