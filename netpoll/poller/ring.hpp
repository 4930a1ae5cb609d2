#pragma once

#include <liburing.h>

#include <cstdint>
#include <system_error>

#include "netpoll/poller/transfer.hpp"

namespace ramie::netpoll {

/// One thread's io_uring. Its completions are deferred until that thread asks for them, so they never interrupt a
/// fiber's own system calls.
class Ring {
 public:
  static constexpr unsigned capacity = 256;

  Ring() noexcept;
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  /// Why the kernel refused it, if it did.
  [[nodiscard]] std::error_code refusal() const noexcept { return refusal_; }

  // These queue a request, for the next submit().
  void add_transfer(Transfer& transfer) noexcept;
  void add_poll(int fd, Events interest, std::uint64_t tag) noexcept;
  void remove_poll(std::uint64_t tag) noexcept;

  [[nodiscard]] bool has_requests() const noexcept { return io_uring_sq_ready(&ring_) != 0; }
  /// Whether the kernel has events to post, or has posted some. From any thread.
  [[nodiscard]] bool has_events() const noexcept;

  /// Hands over every request. Transfers have completed when it returns.
  void submit() noexcept;
  /// The same, and has the kernel post a batch of events.
  void submit_and_fetch() noexcept;
  /// Sleeps until there is a completion, or for `timeout`.
  void await(Duration timeout) noexcept;

  /// Passes each posted completion to `handle`, which may queue requests.
  template <class Handler>
  void reap(Handler handle) noexcept {
    for (io_uring_cqe* cqe = nullptr; io_uring_cq_ready(&ring_) != 0 && io_uring_peek_cqe(&ring_, &cqe) == 0;) {
      const Completion completion{cqe->user_data, cqe->res, cqe->flags};
      io_uring_cqe_seen(&ring_, cqe);
      handle(completion);
    }
  }

  struct Completion {
    std::uint64_t tag;  // A Transfer's address, a poll's tag, or 0 for a removal.
    std::int32_t result;
    std::uint32_t flags;
  };

 private:
  io_uring_sqe& next_entry() noexcept;

  io_uring ring_{};
  std::error_code refusal_;
};

}  // namespace ramie::netpoll
