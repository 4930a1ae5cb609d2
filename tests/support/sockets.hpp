// Plain loopback sockets, for the tests and benchmarks that must not rely on ramie.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace posix {

template <typename Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::system_category(), call);
  return result;
}

/// The same for liburing, which returns a negated errno.
inline void checked_uring(int result, const char* call) {
  if (result < 0) throw std::system_error(-result, std::system_category(), call);
}

template <typename Value>
void set_option(int socket, int level, int option, const Value& value) {
  checked(setsockopt(socket, level, option, &value, sizeof value), "setsockopt");
}

inline int tcp_socket(int flags = 0) {
  const int fd = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "socket");
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  return fd;
}

inline int udp_socket() { return checked(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"); }

inline sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/// Accepted sockets inherit TCP_NODELAY from the listener.
inline int listen_on(std::uint16_t port, int flags = 0) {
  const int fd = tcp_socket(flags);
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  const sockaddr_in address = loopback(port);
  checked(bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  checked(listen(fd, SOMAXCONN), "listen");
  return fd;
}

inline int connect_to(std::uint16_t port, int fd = tcp_socket()) {
  const sockaddr_in address = loopback(port);
  checked(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  return fd;
}

}  // namespace posix
