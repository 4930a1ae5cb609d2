#include "netpoll/poller/traffic.hpp"

#include <algorithm>

#include "netpoll/poller/net_poller.hpp"
#include "runtime/sched/scheduler.hpp"

namespace ramie::netpoll {
namespace {

constexpr std::uint32_t busy_load = 60;
constexpr std::uint32_t unfair_gap = 25;

// An event may be for a fiber of high priority, which must not wait for a queue of slow ones.
constexpr Duration longest_without_intake = std::chrono::milliseconds(1);

// Spinning halves the round trip of a lone, brisk conversation. With more sockets it only burns the CPU that the next
// batch would have saved.
constexpr std::size_t few_sockets = 4;
constexpr Duration longest_spin = std::chrono::microseconds(50);
constexpr std::uint32_t max_penalty = 1024;

}  // namespace

std::uint32_t Traffic::load(Instant now) const noexcept {
  if (now - window_start_.load(relaxed) < 2 * window_length) return load_.load(relaxed);
  return p_.state.load(relaxed) == sched::PState::idle ? 0 : 100;
}

void Traffic::end_window(Instant now) noexcept {
  const Duration length = now - window_start_.exchange(now, relaxed);
  const auto own = static_cast<std::uint32_t>(100 - std::min(std::exchange(waited_, {}), length) / (length / 100));
  load_.store(own, relaxed);
  ++window_;
  sockets_before_ = std::exchange(sockets_, 0);
  to_shed_ = 0;

  const auto ps = sched::scheduler().ps.active();
  if (own < busy_load || ps.size() < 2) return;
  heir_ = ps[(p_.id + 1 + p_.random_below(ps.size() - 1)) % ps.size()];
  const std::uint32_t other = NetPoller::of(*heir_).traffic().load(now);
  if (other + unfair_gap > own) return;
  // Half of what would even them out, since the figures are noisy. With few sockets, one if that does not overshoot.
  const std::size_t even = sockets_before_ * (own - other) / (std::size_t{2} * own);
  to_shed_ = (even + 1) / 2;
}

bool Traffic::has_room(Instant now) const noexcept {
  return p_.dispatches.get() >= mark_ || p_.ring.empty() || now - last_intake_ >= longest_without_intake;
}

void Traffic::note_intake(Instant now) noexcept {
  last_intake_ = now;
  if (events_ - events_at_mark_ < intake) return;
  events_at_mark_ = events_;
  mark_ = p_.dispatches.get() + p_.ring.size();
}

Duration Traffic::spin_allowance() noexcept {
  if (!last_wait_was_short_ || std::max(sockets_, sockets_before_) > few_sockets) return {};
  if (spins_to_skip_ == 0) return longest_spin;
  --spins_to_skip_;
  return {};
}

void Traffic::note_wait(Duration waited, Duration spun, std::uint64_t events_before) noexcept {
  waited_ += waited;
  const bool brought_work = events_ != events_before || !sched::scheduler().global.empty();
  last_wait_was_short_ = brought_work && waited < longest_spin;
  if (spun == Duration::zero()) return;
  // A peer on this very CPU cannot answer until the spin is over, so each failure doubles the pause.
  penalty_ = waited < spun ? penalty_ / 2 : std::min(2 * penalty_ + 1, max_penalty);
  if (waited >= spun) spins_to_skip_ = penalty_;
}

}  // namespace ramie::netpoll
