// The scheduler's state in the lines of Go's GODEBUG=schedtrace.
#pragma once

#include <string>

#include "runtime/sched/scheduler.hpp"

namespace ramie::inspect {

/// One line.
std::string summarise(const sched::Scheduler& sched);
/// A line for each P, M and G.
std::string itemise(const sched::Scheduler& sched);

}  // namespace ramie::inspect
