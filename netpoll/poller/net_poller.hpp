// A P's poller: an epoll set that belongs to the P, and, where io_uring works, the ring of the M that holds it.
//
// With a ring, each connection has one multishot poll there, and transfers are listed and go in together. Fill, submit
// and reap are one step on g0, so no transfer is in a ring while a fiber runs. The epoll set holds whatever must be
// really closed by close(), such as listeners, and is itself watched by the ring. Without a ring everything is in the
// epoll set and each transfer is a system call: that is the whole of the epoll back end.
//
// Only its own thread can work a ring, and that thread may be stuck in a fiber. So nobody ever waits for a ring. To
// stop watching a socket is to change its epoch. The poll that is left behind holds the socket open, so it is doomed,
// for the ring's thread to remove when it can; or else close() shuts the socket down, and the ring removes the poll on
// that last event. A thread that has lost its P empties its ring, while the new M moves the connections to the epoll
// set, which any thread can work, so further handoffs cost nothing. Once the P has stayed put for a while, the active
// ones move back to a ring.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "netpoll/poller/epoll_set.hpp"
#include "netpoll/poller/poll_desc.hpp"
#include "netpoll/poller/ring.hpp"
#include "netpoll/poller/traffic.hpp"
#include "netpoll/poller/transfer.hpp"
#include "runtime/sched/p.hpp"
#include "runtime/sched/poller.hpp"

namespace ramie::netpoll {

/// Whether a descriptor may have duplicates, which keep its file alive after it is closed.
enum class Sharing : std::uint8_t { none, possible };

class NetPoller final : public sched::Poller {
 public:
  NetPoller(sched::P& p, poller_kind kind);
  ~NetPoller() override;

  static NetPoller& of(const sched::P& p) noexcept { return static_cast<NetPoller&>(*p.poller); }

  void arrive() noexcept override;
  void depart() noexcept override;
  void retire() noexcept override;
  void flush() noexcept override;
  void poll(Instant now) noexcept override;
  void wait(Instant now, Instant until) noexcept override;
  void wake() noexcept override { epoll_.wake(); }
  [[nodiscard]] bool has_work() const noexcept override;

  // For a fiber in a section. `p` is null if its M has lost its P.

  /// Sees to it that the descriptor is watched, by this P if the fiber has been here for a while.
  [[nodiscard]] static std::error_code watch(sched::P* p, PollDesc& desc, Direction direction) noexcept;
  /// Lists a transfer for the next flush, unless a system call of its own is better.
  [[nodiscard]] bool try_list(Transfer& transfer) noexcept;

  /// For close(), on any thread. Tells whether a ring may still hold a poll on it.
  static bool forget(PollDesc& desc, Sharing sharing) noexcept;
  /// From any thread. Tells whether it was in one; it then has no watcher, and its waiters must be woken.
  static bool take_out_of_ring(PollDesc& desc) noexcept;

  [[nodiscard]] const Traffic& traffic() const noexcept { return traffic_; }

 private:
  enum class Place : std::uint8_t { ring, epoll };
  static constexpr std::size_t batch_size = 64;
  static constexpr std::uint8_t strays_before_moving = 3;

  // watching.cpp
  [[nodiscard]] Place place_for(const PollDesc& desc) const noexcept;
  std::error_code take_over(PollDesc& desc, Place place) noexcept;
  static void unwatch(PollDesc& desc, const NetPoller* own) noexcept;
  static void empty(Ring& ring) noexcept;
  void submit_polls() noexcept;
  void on_poll_ended(PollDesc& desc, Key key) noexcept;
  void evacuate_some() noexcept;
  void drop_all() noexcept;

  // net_poller.cpp
  void use_ring(Ring* ring) noexcept;
  void adopt_ring() noexcept;
  void watch_epoll_set() noexcept;
  void tend_ring() noexcept;
  void queue_requests() noexcept;
  void reap() noexcept;
  void on_completion(const Ring::Completion& completion) noexcept;
  void on_event(PollDesc& desc, Events events) noexcept;
  void on_epoll_events(std::span<const epoll_event> events) noexcept;
  void collect() noexcept;
  [[nodiscard]] bool spin(Instant until) noexcept;

  // For the holder of the P.
  sched::P& p_;
  Ring* ring_ = nullptr;
  std::size_t listed_ = 0;
  std::size_t in_flight_ = 0;
  std::array<Transfer*, batch_size> transfers_{};
  std::size_t unarmed_ = 0;
  std::array<Key, batch_size> polls_{};  // For the ring, which gets them at the next flush.
  std::uint64_t epoll_tag_ = 0;          // Of the ring's poll on the epoll set.
  bool epoll_has_events_ = false;
  bool has_been_held_ = false;
  const bool may_use_ring_;
  std::optional<std::size_t> evacuation_;  // The next pollDesc to look at.
  Instant ring_allowed_at_ = never;
  Traffic traffic_;
  EpollSet epoll_;

  // For other threads too.
  Atomic<bool> has_backlog_{false};  // Something waits for a flush.
  Atomic<bool> epoll_is_used_{false};
  mutable SpinLock visible_ring_lock_;
  const Ring* visible_ring_ = nullptr;  // For sysmon, while the ring's thread is sure to exist.
};

}  // namespace ramie::netpoll
