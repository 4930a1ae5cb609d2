// The state of the running runtime, and a map of the code around it:
//
//   g, m, p                      the three kinds of thing
//   launch, park, switch, exit   what a fiber does on its own stack: start, gopark, goready, yield and end
//   schedule, turn, search       what an M does on g0: choose a G, poll and fire timers, steal, sleep
//   idle_ps, m_pool, section     waking Ps, finding Ms for them, and taking a P from an M
//   interrupt, cancel_scope      deadlines and cancellation
//   ../monitor                   sysmon and the steward
#pragma once

#include <cstdint>
#include <ramie/options.hpp>

#include "runtime/sched/idle_ps.hpp"
#include "runtime/sched/m_pool.hpp"
#include "runtime/sched/processors.hpp"
#include "runtime/sched/shared_queue.hpp"
#include "runtime/sched/watchdog.hpp"
#include "runtime/stack/stack_pool.hpp"

namespace ramie::sched {

/// A thread that sleeps for as long as the runtime has nothing for it to watch.
class alignas(cache_line) Sleeper {
 public:
  /// Called after the change that the sleeper watches for. All of these are sequentially consistent, so that either
  /// this call sees the flag or the sleeper's last look sees the change.
  void rouse() noexcept {
    if (dormant_.load(seq_cst) && dormant_.exchange(false, seq_cst)) bell.ring();
  }

  template <class Predicate>
  void sleep_if(Predicate still_quiet) noexcept {
    dormant_.store(true, seq_cst);
    if (still_quiet()) bell.wait();
    dormant_.store(false, seq_cst);
  }

  os::Bell bell;

 private:
  Atomic<bool> dormant_{false};
};

struct Scheduler {  // NOLINT(clang-analyzer-optin.performance.Padding)
  /// `settings` have been checked and completed.
  explicit Scheduler(options resolved);

  /// Zero only if there was a moment without any fiber.
  [[nodiscard]] std::uint64_t live_fibers() const noexcept;
  /// Changes whenever a fiber runs.
  [[nodiscard]] std::uint64_t dispatches() const noexcept;
  [[nodiscard]] bool all_idle() const noexcept { return idle.idle() == ps.count(); }

  /// Cancels every fiber outside a shield, and each that starts later.
  void cancel_all() noexcept;

  // Read on hot paths, and seldom written.
  const options settings;
  Atomic<bool> stopping{false};  // Every fiber outside a shield is cancelled.
  Atomic<bool> finished{false};  // No fiber is left, and the threads may go.
  SharedQueue starved;           // Gs that wait for a stack.
  Processors ps;

  alignas(cache_line) SharedQueue global;
  IdlePs idle;
  MPool ms;
  StackPool stacks;
  Watchdog watchdog;
  Sleeper steward;

  Atomic<std::uint64_t> next_id{1};
  Atomic<std::uint64_t> started_outside{0};  // As P::started and P::ended, for threads without a P.
  Atomic<std::uint64_t> ended_outside{0};
  Atomic<std::uint64_t> handoffs{0};
  Atomic<std::size_t> waiting_callers{0};  // Ordinary threads that can do nothing until a fiber ends.
  os::Bell fiber_ended;                    // Rung only while stopping.
};

class Simulation;

extern constinit Scheduler* current_scheduler;
/// Null outside ramie::simulate.
extern constinit Atomic<Simulation*> current_simulation;
inline Simulation* simulation() noexcept { return current_simulation.load(acquire); }

/// For the runtime's own threads, and for others during a Visit.
inline Scheduler& scheduler() noexcept { return *current_scheduler; }

/// Keeps the Scheduler alive while an ordinary thread uses it.
class Visit {
 public:
  Visit() noexcept;
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();

  /// Whether there is a Scheduler to use. A caller that has claimed a parked G knows already.
  [[nodiscard]] bool admitted() const noexcept;
  /// Throws, naming `operation`, unless admitted.
  void require(std::string_view operation) const;

  static void open_door() noexcept;
  /// Admits no more, and waits for those inside.
  static void close_door() noexcept;
};

}  // namespace ramie::sched
