#pragma once

#include "runtime/sched/m.hpp"
#include "runtime/sched/p.hpp"

namespace ramie::sched {

/// Brings in the work that is not on `p`'s ring: timers, I/O, the global queue, the nursery. Runs on g0.
void take_turn(M& m, P& p) noexcept;

/// Readies a batch of the Gs whose timers are due at `now`.
void fire_timers(P& p, Instant now) noexcept;

}  // namespace ramie::sched
