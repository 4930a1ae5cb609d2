// Sockets that were made elsewhere.
#pragma once

#include <concepts>
#include <ramie/net/basic_socket.hpp>
#include <string>
#include <vector>

namespace ramie::net {

/// Takes over `fd` as a tcp_stream, tcp_listener, udp_socket, unix_stream, unix_listener or unix_datagram_socket, and
/// makes it non-blocking and close-on-exec. Closing it never shuts it down for others who share it. If it is another
/// kind of socket, or none, this throws std::system_error and `fd` stays the caller's.
template <std::derived_from<basic_socket> Socket>
[[nodiscard]] Socket adopt(int fd);

struct passed_socket {
  int fd;
  std::string name;  ///< From FileDescriptorName=, or else empty.
};

/// The sockets that systemd has passed to this process in LISTEN_FDS, for adopt(). Only the first call gets them.
/// Throws std::system_error, naming the variable, for a value that makes no sense.
[[nodiscard]] std::vector<passed_socket> take_passed_sockets();

}  // namespace ramie::net
