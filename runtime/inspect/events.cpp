// Passes each of the scheduler's events to whoever watches.

#include "runtime/sched/events.hpp"

#include "runtime/inspect/delays.hpp"
#include "runtime/inspect/freezer.hpp"
#include "runtime/inspect/recorder.hpp"
#include "runtime/sched/p.hpp"

// Tracers look for a semaphore in this section.
[[gnu::section(".probes")]] constinit std::atomic<std::uint32_t> ramie_watchers{0};

#if __has_include(<sys/sdt.h>)
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>
// A probe's note names a semaphore of its own. All of those are the low half of ramie_watchers.
extern "C" [[gnu::alias("ramie_watchers"), gnu::visibility("hidden")]] std::atomic<std::uint32_t>
    ramie_create_semaphore, ramie_run_semaphore, ramie_park_semaphore, ramie_yield_semaphore, ramie_ready_semaphore,
    ramie_exit_semaphore, ramie_steal_semaphore, ramie_handoff_semaphore;
#else
#define STAP_PROBE1(...)
#define STAP_PROBE2(...)
#define STAP_PROBE3(...)
#endif

namespace ramie::sched::events {
namespace {

using inspect::Event;

bool wants(Watcher who) noexcept { return (ramie_watchers.load(relaxed) & static_cast<std::uint32_t>(who)) != 0; }

std::uint64_t id_of(const G* g) noexcept { return g ? g->id.load(relaxed) : 0; }

void trace(const Event& event) noexcept {
  if (wants(Watcher::trace)) inspect::record(event);
}

void offer_to_stopwatch(G& g) noexcept {
  if (wants(Watcher::stopwatch) && unsubscribe(Watcher::stopwatch)) inspect::start_stopwatch(g);
}

}  // namespace

void on_create(G& g) noexcept {
  const std::uint64_t fiber = id_of(&g);
  const std::uint64_t parent = id_of(running_g());
  STAP_PROBE2(ramie, create, fiber, parent);
  trace({.fiber = fiber, .other = parent, .kind = Event::Kind::create});
  offer_to_stopwatch(g);
}

void on_run(M& m, G& g) noexcept {
  if (wants(Watcher::census)) inspect::Freezer::wait_for_thaw(g);
  if (wants(Watcher::stalls)) m.watched_runs.store(m.watched_runs.load(relaxed) + 1, relaxed);
  inspect::stop_stopwatch(g);
  const std::uint64_t fiber = id_of(&g);
  const std::size_t p = m.p.load(relaxed)->id;
  STAP_PROBE2(ramie, run, fiber, p);
  const auto kind = m.lease.load(relaxed) == Lease::lost ? Event::Kind::run_without_p : Event::Kind::run;
  trace({.fiber = fiber, .other = m.id, .number = static_cast<std::uint32_t>(p), .kind = kind});
}

void on_park(G& g) noexcept {
  const std::uint64_t fiber = id_of(&g);
  const WaitReason reason = g.wait_reason.load(relaxed);
  [[maybe_unused]] const char* text = to_string(reason).data();
  STAP_PROBE2(ramie, park, fiber, text);
  trace({.fiber = fiber, .kind = Event::Kind::park, .reason = reason});
}

void on_yield(G& g, Yield why) noexcept {
  const std::uint64_t fiber = id_of(&g);
  STAP_PROBE1(ramie, yield, fiber);
  trace({.fiber = fiber, .kind = why == Yield::voluntary ? Event::Kind::yield : Event::Kind::preempt});
  offer_to_stopwatch(g);
}

void on_ready(G& g) noexcept {
  const std::uint64_t fiber = id_of(&g);
  const std::uint64_t waker = id_of(running_g());
  STAP_PROBE2(ramie, ready, fiber, waker);
  trace({.fiber = fiber, .other = waker, .kind = Event::Kind::ready, .reason = g.wait_reason.load(relaxed)});
  offer_to_stopwatch(g);
}

void on_exit(G& g) noexcept {
  const std::uint64_t fiber = id_of(&g);
  STAP_PROBE1(ramie, exit, fiber);
  if (!wants(Watcher::trace)) return;
  if (const GExtras* extras = g.extras.load(relaxed)) {
    inspect::split_name(fiber, extras->name, [](const Event& piece) { inspect::record(piece); });
  }
  inspect::record({.fiber = fiber, .kind = Event::Kind::exit});
}

void steal(const P& thief, const P& victim, std::size_t count) noexcept {
  const std::size_t to = thief.id;
  const std::size_t from = victim.id;
  STAP_PROBE3(ramie, steal, to, from, count);
  trace({.fiber = count, .other = from, .number = static_cast<std::uint32_t>(to), .kind = Event::Kind::steal});
}

void handoff(const M& m, const P& p) noexcept {
  const std::uint64_t fiber = id_of(m.current.load(relaxed));
  const std::size_t number = p.id;
  STAP_PROBE2(ramie, handoff, fiber, number);
  trace({.fiber = fiber, .other = m.id, .number = static_cast<std::uint32_t>(number), .kind = Event::Kind::handoff});
}

}  // namespace ramie::sched::events
