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
constexpr std::uint64_t max_dispatches_per_turn = 512;
constexpr std::size_t half_ring = decltype(P::ring)::capacity / 2;

void plan_next_turn(P& p, Instant now) noexcept {
  const std::uint64_t dispatches = p.dispatches.get();
  const std::uint64_t recent = dispatches - std::exchange(p.own.dispatches_at_turn, dispatches);
  const Duration elapsed = now - std::exchange(p.own.last_turn, now);
  if (elapsed > turn_interval && recent > 0) {
    p.own.dispatches_per_turn = 1 + recent * turn_interval.count() / static_cast<std::uint64_t>(elapsed.count());
  } else if (elapsed < turn_interval / 2) {
    p.own.dispatches_per_turn = std::clamp(2 * recent, p.own.dispatches_per_turn, max_dispatches_per_turn);
  }
  // An exchange, so that this turn sees the work of any request_turn() that it overwrites.
  p.next_turn.exchange(dispatches + p.own.dispatches_per_turn, acq_rel);
}

void take_from_global_queue(P& p, Scheduler& sched) noexcept {
  const std::size_t waiting = sched.global.size();
  if (waiting == 0) return;
  // These have waited long already, so they go in the half of the ring that is never spilled.
  if (p.ring.size() >= half_ring) p.spill(half_ring / 2);
  const std::size_t share = waiting / std::max<std::size_t>(sched.ps.count(), 1) + 1;
  p.push(sched.global.take_oldest(std::min(share, half_ring - p.ring.size())));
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

  // A chain of fibers that ready one another shares one slice, which ends here.
  if (G* jumper = p.ring.take_runnext()) p.push(*jumper);

  const bool poll_is_due = m.now - p.own.last_poll >= poll_interval;
  if (!p.nursery.empty()) {
    if (poll_is_due) p.push(p.nursery.take_oldest(1));
    if (p.ring.size() <= 1) p.push(p.nursery.take_newest(half_ring));
  }
  take_from_global_queue(p, sched);
  if (!sched.starved.empty()) [[unlikely]]
    p.push(sched.starved.take_oldest(p.own.caches.stacks.size()));
  if (p.timers.next() <= m.now) fire_timers(p, m.now);

  if (poll_is_due || (p.ring.empty() && p.mailbox.empty())) {
    p.poller->poll(m.now);
    p.own.last_poll = m.now;
  } else {
    p.poller->flush();
  }
}

}  // namespace ramie::sched
