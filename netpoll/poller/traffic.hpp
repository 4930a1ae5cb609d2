// What a poller learns from its own traffic, in windows of 10 ms: whether to pass sockets to another P, whether to
// take in more events, and whether to spin before it sleeps.
//
// Events wait in the kernel until the fibers of the last few dozen have started. Taken as fast as they come, thousands
// of requests would be under way at once, each with a buffer, and each out of the cache again by its next step.
//
// Stealing does not spread I/O: the time goes into batches of system calls, while the run queue is nearly always
// empty. So a P that is much busier than another sends it a share of the fibers that events wake, and their sockets
// follow them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "netpoll/poller/poll_desc.hpp"
#include "runtime/sched/p.hpp"

namespace ramie::netpoll {

class Traffic {
 public:
  /// How many events are worth having under way.
  static constexpr std::size_t intake = 32;

  explicit Traffic(sched::P& p) noexcept : p_(p) {}

  void advance(Instant now) noexcept {
    if (now - window_start_.load(relaxed) >= window_length) end_window(now);
  }

  /// Notes an event. Returns the P that the socket should move to, if any.
  sched::P* note_event(PollDesc& desc) noexcept {
    ++events_;
    if (desc.watch.window.load(relaxed) == window_) return nullptr;
    desc.watch.window.store(window_, relaxed);
    ++sockets_;
    if (to_shed_ == 0) return nullptr;
    --to_shed_;
    return heir_;
  }
  [[nodiscard]] std::uint64_t events() const noexcept { return events_; }

  /// Whether to ask the kernel for events. If so, note_intake() follows.
  [[nodiscard]] bool has_room(Instant now) const noexcept;
  void note_intake(Instant now) noexcept;

  /// How long to spin before the coming sleep.
  Duration spin_allowance() noexcept;
  /// Notes a wait, of which `spun` was the allowance.
  void note_wait(Duration waited, Duration spun, std::uint64_t events_before) noexcept;

 private:
  static constexpr Duration window_length = std::chrono::milliseconds(10);

  void end_window(Instant now) noexcept;
  /// Per cent of the time that the P was awake. From any thread.
  [[nodiscard]] std::uint32_t load(Instant now) const noexcept;

  sched::P& p_;
  Atomic<Instant> window_start_{};
  Atomic<std::uint32_t> load_{0};
  std::uint16_t window_ = 1;
  Duration waited_{};
  std::uint64_t events_ = 0;
  std::uint64_t events_at_mark_ = 0;
  std::uint64_t mark_ = 0;  // The P's count of dispatches at which the fibers of those events have all started.
  Instant last_intake_{};
  std::size_t sockets_ = 0;  // With an event in this window.
  std::size_t sockets_before_ = 0;
  std::size_t to_shed_ = 0;
  sched::P* heir_ = nullptr;
  bool last_wait_was_short_ = false;
  std::uint32_t spins_to_skip_ = 0;
  std::uint32_t penalty_ = 0;
};

}  // namespace ramie::netpoll
