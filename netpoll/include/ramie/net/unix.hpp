// Unix domain sockets. A path has at most 107 bytes. One that starts with "@" is in the abstract namespace, where there
// is no file.
#pragma once

#include <sys/types.h>

#include <ramie/net/datagram.hpp>
#include <ramie/net/shared_socket.hpp>
#include <ramie/net/stream_socket.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace ramie::net {

struct credentials {
  pid_t process;
  uid_t user;
  gid_t group;
};

/// A Unix connection. There is no reset here: after abort(), the peer reads the end of the stream.
class unix_stream : public stream_socket {
 public:
  using stream_socket::stream_socket;

  /// Two streams that are connected to each other.
  static std::pair<unix_stream, unix_stream> pair();

  /// Who the peer was when it connected or listened.
  [[nodiscard]] credentials peer_credentials() const;
};

class unix_listener : public listener_of<unix_stream> {
 public:
  using listener_of::listener_of;

  [[nodiscard]] std::string local_endpoint() const;
};

/// These replace a socket file that nothing is bound to any more, and no other file. Closing removes the file.
unix_listener listen_unix(std::string_view path, const bind_options& options = {});
unix_listener listen_unix(std::string_view path, std::error_code& error, const bind_options& options = {});
unix_datagram_socket bind_unix_datagram(std::string_view path, const bind_options& options = {});
unix_datagram_socket bind_unix_datagram(std::string_view path, std::error_code& error,
                                        const bind_options& options = {});

/// Waits while the listener's queue is full.
unix_stream connect_unix(std::string_view path);
unix_stream connect_unix(std::string_view path, std::error_code& error);

/// The socket gets an abstract name of its own, so that it can be answered.
unix_datagram_socket connect_unix_datagram(std::string_view path);
unix_datagram_socket connect_unix_datagram(std::string_view path, std::error_code& error);

}  // namespace ramie::net
