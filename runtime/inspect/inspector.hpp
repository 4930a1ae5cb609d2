// What RAMIE_DEBUG and RAMIE_TRACE ask for, for the life of one runtime. With neither, it has no thread.
#pragma once

#include <optional>
#include <ramie/inspect.hpp>

#include "runtime/inspect/aside.hpp"
#include "runtime/inspect/requests.hpp"
#include "runtime/inspect/switches.hpp"
#include "runtime/os/unique_fd.hpp"
#include "runtime/sched/scheduler.hpp"

namespace ramie::inspect {

class Inspector {
 public:
  /// Throws, naming the variable, if one makes no sense.
  explicit Inspector(sched::Scheduler& sched);
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  /// Writes the trace.
  ~Inspector();

  /// Once the Ps exist.
  [[nodiscard]] std::error_code start() noexcept;
  /// Just before the fibers that are left get cancelled, which shows them in a last report.
  void wind_down() noexcept;
  /// Sends its threads away.
  void close() noexcept;

 private:
  void print_schedtrace() noexcept;
  void follow_scheduler() noexcept;
  void follow_stalls() noexcept;

  sched::Scheduler& sched_;
  const Switches switches_ = read_switches();
  const detail::Instant start_ = detail::Clock::now();
  Requests requests_{sched_};
  Leash schedtrace_leash_;
  Leash stall_leash_;
  os::UniqueFd trace_file_;
  std::optional<trace> trace_;
};

}  // namespace ramie::inspect
