#include <ramie/sleep.hpp>

#include "runtime/sched/g.hpp"
#include "runtime/sched/m.hpp"

namespace ramie::detail {

Instant now() noexcept {
  const Instant time = Clock::now();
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
