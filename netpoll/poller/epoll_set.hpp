#pragma once

#include <sys/epoll.h>

#include <array>
#include <span>
#include <system_error>

#include "netpoll/poller/poll_desc.hpp"

namespace ramie::netpoll {

/// An edge-triggered epoll instance, with an eventfd to wake it and a timerfd for sleeps finer than a millisecond.
/// Events without a key are from those two.
class EpollSet {
 public:
  using Batch = std::array<epoll_event, 64>;

  /// Throws if descriptors have run out.
  EpollSet();

  // From any thread.
  [[nodiscard]] int fd() const noexcept { return epoll_.get(); }
  [[nodiscard]] std::error_code add(int fd, Events interest, Key key) const noexcept;
  void remove(int fd) const noexcept;
  void wake() const noexcept;
  [[nodiscard]] bool has_events() const noexcept;

  // For the holder of the P.
  std::span<const epoll_event> take(Batch& room) const noexcept { return receive(room, 0); }
  std::span<const epoll_event> await(Batch& room, Instant now, Instant until) noexcept;

 private:
  std::span<const epoll_event> receive(Batch& room, int timeout) const noexcept;

  os::UniqueFd epoll_;
  os::UniqueFd waker_;
  os::UniqueFd alarm_;
  Instant alarm_time_{};
};

}  // namespace ramie::netpoll
