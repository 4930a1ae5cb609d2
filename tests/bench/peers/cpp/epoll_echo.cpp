// The floor without io_uring: one edge-triggered epoll loop, and no scheduler.
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <span>
#include <vector>

#include "tests/bench/peers/cpp/echo_main.hpp"
#include "tests/support/sockets.hpp"

namespace {

void watch(int epoll, int fd) {
  epoll_event event{.events = EPOLLIN | EPOLLRDHUP | EPOLLET, .data = {.fd = fd}};
  posix::checked(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

// Sends block, which is safe against a client that keeps reading. A short read has drained the socket, unless the end
// of the stream is still to be read.
void echo(const epoll_event& event, std::span<char> buffer) {
  const int fd = event.data.fd;
  for (;;) {
    const ssize_t size = recv(fd, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0 || send(fd, buffer.data(), static_cast<std::size_t>(size), MSG_NOSIGNAL) != size) break;
    if (size < std::ssize(buffer) && event.events == EPOLLIN) return;
  }
  close(fd);
}

[[noreturn]] void serve(std::uint16_t port, std::size_t buffer_size) {
  const int listener = posix::listen_on(port, SOCK_NONBLOCK);
  const int epoll = posix::checked(epoll_create1(0), "epoll_create1");
  watch(epoll, listener);
  std::vector<char> buffer(buffer_size);
  std::array<epoll_event, 1024> events{};
  for (;;) {
    const int count = epoll_wait(epoll, events.data(), events.size(), -1);
    if (count < 0) continue;
    for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
      if (event.data.fd != listener) {
        echo(event, buffer);
        continue;
      }
      for (int fd = 0; (fd = accept(listener, nullptr, nullptr)) >= 0;) watch(epoll, fd);
    }
  }
}

}  // namespace

int main(int argc, char** argv) { return bench::echo_main(argc, argv, serve); }
