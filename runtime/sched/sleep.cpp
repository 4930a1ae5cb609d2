#include <ctime>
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

Instant after_about(Duration duration) noexcept {
  if (duration < std::chrono::seconds(1) || to_duration(duration) == Duration::max() || clock_is_virtual()) {
    return after(duration);
  }
  constexpr Duration longest_tick = std::chrono::milliseconds(10);
  timespec last_tick{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &last_tick);
  return Instant(std::chrono::seconds(last_tick.tv_sec) + Duration(last_tick.tv_nsec)) + longest_tick + duration;
}

void sleep_until(Instant time) {
  sched::require_g("sleep");
  Wake wake = checkpoint();
  while (wake == Wake::ready) wake = gopark_interruptibly(WaitReason::sleep, time);
  if (wake != Wake::timed_out) throw_interrupted(wake, "sleep");
}

}  // namespace ramie::detail
