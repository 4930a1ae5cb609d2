#pragma once

#include <ramie/detail/poll_handle.hpp>
#include <ramie/net/endpoint.hpp>
#include <ramie/net/stream_socket.hpp>
#include <string_view>
#include <system_error>
#include <utility>

namespace ramie::net {

/// A TCP connection, with TCP_NODELAY on.
class tcp_stream : public stream_socket {
 public:
  using stream_socket::stream_socket;

  [[nodiscard]] endpoint local_endpoint() const;
  /// Known even after a reset or close().
  [[nodiscard]] endpoint remote_endpoint() const;
};

/// A listening TCP socket. Move-only; closes itself.
class tcp_listener {
 public:
  /// A closed listener.
  tcp_listener() = default;
  explicit tcp_listener(detail::PollHandle handle) noexcept : handle_(std::move(handle)) {}

  /// Waits for a connection. If interrupted, it has taken none.
  tcp_stream accept();
  tcp_stream accept(std::error_code& error);

  /// From any fiber or thread. Those waiting get errc::bad_file_descriptor.
  void close() noexcept;

  [[nodiscard]] endpoint local_endpoint() const;
  [[nodiscard]] int native_handle() const noexcept;

 private:
  detail::PollHandle handle_;
};

/// Listens on "host:port": "127.0.0.1:80", "[::1]:80", "localhost:80", or ":80" for every address of both families.
/// Port 0 picks a free one.
tcp_listener listen(std::string_view address);
tcp_listener listen(std::string_view address, std::error_code& error);
tcp_listener listen(const endpoint& address);

/// Connects to "host:port".
tcp_stream connect(std::string_view address);
tcp_stream connect(std::string_view address, std::error_code& error);
tcp_stream connect(const endpoint& address);
tcp_stream connect(const endpoint& address, std::error_code& error);

}  // namespace ramie::net
