// The histogram of scheduling delay. Reading the clock for every fiber would cost more than the switch, so sysmon asks
// for one measurement on each of its ticks, and the next G to become runnable is it.
#pragma once

#include <ramie/inspect.hpp>

#include "runtime/sched/g.hpp"

namespace ramie::inspect {

void start_stopwatch(sched::G& g) noexcept;
/// Does nothing for a G that is not being timed.
void stop_stopwatch(sched::G& g) noexcept;

histogram delays() noexcept;
void reset_delays() noexcept;

}  // namespace ramie::inspect
