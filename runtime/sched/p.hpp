// P, the right to run fibers, with the work and the resources that go with it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/os/cpus.hpp"
#include "runtime/sched/caches.hpp"
#include "runtime/sched/g.hpp"
#include "runtime/sched/mailbox.hpp"
#include "runtime/sched/poller.hpp"
#include "runtime/sched/run_queue.hpp"
#include "runtime/sched/shared_queue.hpp"
#include "runtime/time/timer_wheel.hpp"

namespace ramie::sched {

///   orphaned -> running    the M that takes it
///   running  -> idle       its M, which keeps it and sleeps in its poller
///   idle     -> running    its M, or whoever wakes it to look for work
///   running  -> orphaned   sysmon, retaking it; or its M, giving it up for a thread_guard
///   running  -> retired    its M, when there are more Ps than wanted
///   retired  -> orphaned   whoever raises their number
enum class PState : std::uint8_t { orphaned, running, idle, retired };

/// A count that one thread at a time raises and any may read.
class Counter {
 public:
  // Release and acquire, so that whoever sees a fiber's end also sees its start.
  void add(std::uint64_t amount = 1) noexcept { value_.store(value_.load(relaxed) + amount, release); }
  [[nodiscard]] std::uint64_t get() const noexcept { return value_.load(acquire); }

 private:
  Atomic<std::uint64_t> value_{0};
};

struct alignas(cache_line) P {  // NOLINT(clang-analyzer-optin.performance.Padding)
  /// Only the M that holds the P touches this part.
  struct Own {
    std::uint64_t next_id = 0;  // Fiber ids are reserved in batches.
    std::uint64_t end_id = 0;
    std::uint64_t random = 0;

    // See turn.cpp.
    std::uint64_t dispatches_per_turn = 1;
    std::uint64_t dispatches_at_turn = 0;
    std::uint64_t intake_has_run_at = 0;
    Instant last_aged_intake{};
    Instant last_poll{};

    // See search.cpp.
    bool spinning = false;
    Duration nap{};
    Instant stole_at{};
    std::size_t stolen = 0;
    std::uint64_t others_dispatches = 0;
    Instant others_seen_at{};

    Caches caches;
  };

  explicit P(std::size_t number) noexcept;

  /// The next G to switch to directly. Null if there is none, or if the M's own stack is due for a turn.
  [[nodiscard]] G* next_unless_turn_is_due() noexcept {
    return dispatches.get() < next_turn.load(relaxed) ? ring.pop() : nullptr;
  }
  /// From any thread. Pairs with the exchange in take_turn().
  void request_turn() noexcept { next_turn.store(0, release); }

  /// For the owner: queues a G that is not special at the back of the ring.
  void push(G& g) noexcept {
    while (!ring.try_push(g)) [[unlikely]]
      spill(ring.capacity / 2);
  }
  void push(GList gs) noexcept {
    while (G* g = gs.pop_front()) push(*g);
  }

  /// For the owner: leaves only the `keep` oldest Gs in the ring. New ones go to the nursery, the others to the global
  /// queue. Moving out the oldest instead could pass over the same G again and again.
  void spill(std::size_t keep) noexcept;

  /// How many Gs another P could take.
  [[nodiscard]] std::size_t stealable() const noexcept { return ring.size() + nursery.size() + mailbox.stealable(); }

  /// For the owner: a number below `bound`.
  std::size_t random_below(std::size_t bound) noexcept;

  Counter dispatches;
  Atomic<std::uint64_t> next_turn{0};  // The value of `dispatches` at which a turn is due.
  Atomic<Instant> last_turn{};
  RunQueue<G, 256> ring;
  Counter started;
  Counter ended;
  Own own;
  /// Free only while the P sleeps, when the steward may take it to drain the caches.
  SpinLock caches_lock;

  alignas(cache_line) const std::size_t id;
  std::unique_ptr<Poller> poller;
  Atomic<PState> state{PState::retired};
  Atomic<M*> m{nullptr};
  Atomic<os::NumaNode> node{};
  Link<P> link;  // Among the idle or the orphaned.
  Counter steals;

  /// Gs that overflowed the ring before they had a stack. The owner takes the newest back first, so that a tree of
  /// fibers is walked nearly depth first and needs few stacks. Thieves and a regular turn take the oldest.
  alignas(cache_line) SharedQueue nursery;
  Mailbox mailbox;
  alignas(cache_line) TimerWheel timers;
};

using PList = List<P, &P::link>;

}  // namespace ramie::sched
