#include <ramie/sleep.hpp>

#include "runtime/sched/g.hpp"
#include "runtime/sched/m.hpp"
#include "runtime/sched/scheduler.hpp"
#include "runtime/sched/simulation.hpp"

namespace ramie::detail {

bool clock_is_virtual() noexcept { return sched::simulation() != nullptr; }

Instant now() noexcept {
  const sched::Simulation* simulation = sched::simulation();
  const Instant time = simulation ? simulation->now() : Clock::now();
  if (const sched::G* g = sched::running_g()) g->m.load(relaxed)->now = time;
  return time;
}

void sleep_until(Instant time) {
  sched::require_g("sleep");
  Wake wake = checkpoint();
  while (wake == Wake::ready) wake = gopark_interruptibly(WaitReason::sleep, time);
  if (wake != Wake::timed_out) throw_interrupted(wake, "sleep");
}

}  // namespace ramie::detail
