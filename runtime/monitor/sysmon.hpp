#pragma once

#include <cstdint>
#include <vector>

#include "runtime/monitor/runaways.hpp"
#include "runtime/sched/scheduler.hpp"

namespace ramie::sched {

/// The thread that sees to it that no fiber stalls the others. Its protocol is in sysmon.cpp.
class Sysmon {
 public:
  explicit Sysmon(Scheduler& sched);

  /// Returns once the runtime has finished.
  void run() noexcept;

 private:
  /// What it knows of the fiber that a P is running.
  struct Watch {
    std::uint64_t dispatches = 0;
    bool suspect = false;
    bool warned = false;
    Duration cpu_when_suspected{};
  };

  /// Tells how soon to look again: never, if all is well.
  Duration inspect(P& p, Instant now) noexcept;
  void judge(const P& p, M& m, Instant now) noexcept;
  void evict(M& m, Runaways::Kind kind, Instant now) noexcept;
  [[nodiscard]] bool has_work_waiting(const P& p, Instant now) const noexcept;

  Scheduler& sched_;
  std::vector<Watch> watches_;
  Runaways runaways_;
  Instant last_blocked_eviction_{};
};

}  // namespace ramie::sched
