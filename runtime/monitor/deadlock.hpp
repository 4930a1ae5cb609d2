#pragma once

#include "runtime/sched/scheduler.hpp"

namespace ramie::sched {

/// Ends the process with a report if it is certain that nothing can wake any fiber. In doubt it returns.
void check_for_deadlock(const Scheduler& sched);

}  // namespace ramie::sched
