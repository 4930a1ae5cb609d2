#pragma once

#include "runtime/sched/m.hpp"
#include "runtime/sched/p.hpp"

namespace ramie::sched {

/// For a P that has nothing to run: steals, or else sleeps until something may have changed and returns null.
G* steal_or_sleep(M& m, P& p) noexcept;

/// For a P that has found something, and is about to run it.
void end_search(P& p) noexcept;

}  // namespace ramie::sched
