// Fibers switch straight to one another, with no look at the clock. Every so many dispatches they go through g0
// instead, for a turn. That number is tuned to the fibers' pace, so that turns come about every 50 us whether each
// runs for 10 ns or 10 us. If the pace drops suddenly, sysmon asks for a turn.

#include "runtime/sched/turn.hpp"

#include <algorithm>
#include <array>

#include "runtime/sched/interrupt.hpp"
#include "runtime/sched/queueing.hpp"
#include "runtime/sched/scheduler.hpp"

namespace ramie::sched {
namespace {

constexpr Duration turn_interval = std::chrono::microseconds(50);
constexpr Duration poll_interval = std::chrono::microseconds(100);
constexpr Duration aged_intake_interval = std::chrono::milliseconds(10);
constexpr std::uint64_t max_dispatches_per_turn = 512;
constexpr std::size_t half_ring = decltype(P::ring)::capacity / 2;

void plan_next_turn(P& p, Instant now) noexcept {
  const std::uint64_t dispatches = p.dispatches.get();
  const std::uint64_t recent = dispatches - std::exchange(p.own.dispatches_at_turn, dispatches);
  const Duration elapsed = now - p.last_turn.load(relaxed);
  p.last_turn.store(now, relaxed);
  if (elapsed > turn_interval && recent > 0) {
    p.own.dispatches_per_turn = 1 + recent * turn_interval.count() / static_cast<std::uint64_t>(elapsed.count());
  } else if (elapsed < turn_interval / 2) {
    p.own.dispatches_per_turn = std::clamp(2 * recent, p.own.dispatches_per_turn, max_dispatches_per_turn);
  }
  // An exchange, so that this turn sees the work of any request_turn() that it overwrites.
  p.next_turn.exchange(dispatches + p.own.dispatches_per_turn, acq_rel);
}

/// Takes in Gs from the global queue and the nursery. They have waited already, so they go in the half of the ring that
/// is never spilled. If that is full, its back makes room once the last intake has run.
void take_in_waiting(P& p, Scheduler& sched, Instant now) noexcept {
  const std::size_t waiting = sched.global.size();
  if (waiting == 0 && p.nursery.empty()) return;
  if (p.ring.size() > half_ring / 2) {
    if (p.dispatches.get() < p.own.intake_has_run_at) return;
    p.spill(half_ring / 2);
  }
  const auto room = [&] { return half_ring - p.ring.size(); };
  // The oldest is often the root of a large subtree, and each that is opened early costs hundreds of stacks.
  if (now - p.own.last_aged_intake >= aged_intake_interval) {
    p.own.last_aged_intake = now;
    p.push(p.nursery.take_oldest(1));
  }
  // Those that have a stack come first.
  const std::size_t share = waiting / std::max<std::size_t>(sched.ps.count(), 1) + 1;
  p.push(sched.global.take_oldest(std::min(share, room() - 1)));
  p.push(p.nursery.take_newest(room()));
  p.own.intake_has_run_at = p.dispatches.get() + p.ring.size();
}

/// As many as there are stacks at hand. A special G has no place in a ring, and is left to the steward.
void take_in_starved(P& p, SharedQueue& starved) noexcept {
  GList gs = starved.take_oldest(p.own.caches.stacks.size());
  while (G* g = gs.pop_front()) g->special ? starved.push(*g) : p.push(*g);
}

}  // namespace

void fire_timers(P& p, Instant now) noexcept {
  std::array<Timer*, half_ring> room;
  for (Timer* timer : p.timers.expire(now, room)) {
    G& g = static_cast<G&>(*timer);
    alert(g);
    ready_on(p, g);
  }
}

void take_turn(M& m, P& p) noexcept {
  Scheduler& sched = scheduler();
  m.read_clock();
  plan_next_turn(p, m.now);
  sched.watchdog.feed(m.now);

  // A chain of fibers that ready one another shares one slice, which ends here.
  if (G* jumper = p.ring.take_runnext()) p.push(*jumper);

  take_in_waiting(p, sched, m.now);
  if (!sched.starved.empty()) [[unlikely]]
    take_in_starved(p, sched.starved);
  if (p.timers.next() <= m.now) fire_timers(p, m.now);

  if (m.now - p.own.last_poll >= poll_interval || (p.ring.empty() && p.mailbox.empty())) {
    p.poller->poll(m.now);
    p.own.last_poll = m.now;
  } else {
    p.poller->flush();
  }
}

}  // namespace ramie::sched
