// The floor: the least that an echo server on the kernel's TCP can do. One io_uring loop, and no scheduler.
#include <liburing.h>
#include <unistd.h>

#include <memory>
#include <vector>

#include "tests/bench/peers/cpp/echo_main.hpp"
#include "tests/support/sockets.hpp"

namespace {

enum class Step : std::uint64_t { accept, receive, send };

class Server {
 public:
  Server(std::uint16_t port, std::size_t buffer_size) : listener_(posix::listen_on(port)), buffer_size_(buffer_size) {
    io_uring_params settings{.cq_entries = 32768,
                             .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_CQSIZE};
    posix::checked_uring(io_uring_queue_init_params(4096, &ring_, &settings), "io_uring_setup");
    io_uring_register_ring_fd(&ring_);
  }

  [[noreturn]] void run() {
    accept();
    for (;;) {
      io_uring_submit_and_wait(&ring_, 1);
      unsigned head = 0;
      unsigned seen = 0;
      const io_uring_cqe* completion = nullptr;
      io_uring_for_each_cqe(&ring_, head, completion) {
        complete(*completion);
        ++seen;
      }
      io_uring_cq_advance(&ring_, seen);
    }
  }

 private:
  void complete(const io_uring_cqe& completion) {
    const auto step = static_cast<Step>(completion.user_data >> 32);
    const auto fd = static_cast<int>(completion.user_data);
    if (step == Step::accept) {
      if (completion.res >= 0) receive(completion.res);
      if ((completion.flags & IORING_CQE_F_MORE) == 0) accept();
    } else if (completion.res <= 0) {
      close(fd);
    } else if (step == Step::send) {
      receive(fd);
    } else {
      const auto size = static_cast<std::size_t>(completion.res);
      io_uring_prep_send(entry(Step::send, fd), fd, buffer(fd), size, MSG_NOSIGNAL | MSG_WAITALL);
    }
  }

  void accept() { io_uring_prep_multishot_accept(entry(Step::accept, listener_), listener_, nullptr, nullptr, 0); }

  void receive(int fd) { io_uring_prep_recv(entry(Step::receive, fd), fd, buffer(fd), buffer_size_, 0); }

  io_uring_sqe* entry(Step step, int fd) {
    if (io_uring_sq_space_left(&ring_) == 0) io_uring_submit(&ring_);
    io_uring_sqe* sqe = io_uring_get_sqe(&ring_);
    io_uring_sqe_set_data64(sqe, static_cast<std::uint64_t>(step) << 32 | static_cast<unsigned>(fd));
    return sqe;
  }

  char* buffer(int fd) {
    const auto index = static_cast<std::size_t>(fd);
    while (buffers_.size() <= index) buffers_.push_back(std::make_unique_for_overwrite<char[]>(buffer_size_));
    return buffers_[index].get();
  }

  io_uring ring_{};
  int listener_;
  std::size_t buffer_size_;
  std::vector<std::unique_ptr<char[]>> buffers_;  // By descriptor.
};

}  // namespace

int main(int argc, char** argv) {
  return bench::echo_main(argc, argv, [](std::uint16_t port, std::size_t size) { Server(port, size).run(); });
}
