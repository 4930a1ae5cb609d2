#include "tests/support/client.hpp"

#include <unistd.h>

#include "tests/support/process.hpp"
#include "tests/support/sockets.hpp"

namespace ramie::test {

plain_client::plain_client(std::uint16_t port) : fd_(posix::connect_to(port)) {
  const timeval limit{.tv_sec = patience.count()};
  posix::set_option(fd_, SOL_SOCKET, SO_RCVTIMEO, limit);
  posix::set_option(fd_, SOL_SOCKET, SO_SNDTIMEO, limit);
}

plain_client::~plain_client() { close(fd_); }

void plain_client::send(std::string_view data) const {
  while (!data.empty()) {
    const ssize_t sent = posix::checked(::send(fd_, data.data(), data.size(), MSG_NOSIGNAL), "send");
    data.remove_prefix(static_cast<std::size_t>(sent));
  }
}

void plain_client::shutdown_write() const { posix::checked(shutdown(fd_, SHUT_WR), "shutdown"); }

std::string plain_client::receive(std::size_t size) const {
  std::string data(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const ssize_t count = posix::checked(recv(fd_, &data[filled], size - filled, 0), "recv");
    if (count == 0) break;
    filled += static_cast<std::size_t>(count);
  }
  data.resize(filled);
  return data;
}

void plain_client::reset_on_close() const {
  posix::set_option(fd_, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
}

}  // namespace ramie::test
