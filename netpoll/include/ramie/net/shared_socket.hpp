#pragma once

#include <memory>
#include <ramie/net/basic_socket.hpp>
#include <string>

namespace ramie::detail {

struct SharedSocketState;
struct SharedSocketStateDeleter {
  void operator()(SharedSocketState* state) const noexcept;
};

}  // namespace ramie::detail

namespace ramie::net {

/// A listener or a datagram socket: any number of fibers may use it at once, and those that must wait queue up.
class shared_socket : public basic_socket {
 public:
  shared_socket() = default;
  /// `own_file` is the socket file that binding it has made, if any.
  explicit shared_socket(detail::PollHandle handle, const std::string& own_file = {});

  /// Also removes the file of a Unix socket, unless that was adopted.
  void close() noexcept;

  /// For ramie's own layers. Null in a socket that was never opened, or was moved from.
  [[nodiscard]] detail::SharedSocketState* shared_state() const noexcept { return state_.get(); }

 private:
  std::unique_ptr<detail::SharedSocketState, detail::SharedSocketStateDeleter> state_;
};

/// What TCP and Unix listeners have in common.
class stream_listener : public shared_socket {
 public:
  using shared_socket::shared_socket;

  /// For ramie's own layers: the next connection, or null. The second form does not wait.
  detail::PollHandle accept_handle();
  detail::PollHandle accept_handle(std::error_code& error);
  detail::PollHandle try_accept_handle(std::error_code& error);
};

/// A listener whose connections are of type `Stream`.
template <class Stream>
class listener_of : public stream_listener {
 public:
  using stream_listener::stream_listener;

  /// Waits for a connection. If interrupted, it has taken none.
  Stream accept() { return Stream(accept_handle()); }
  Stream accept(std::error_code& error) { return Stream(accept_handle(error)); }
};

}  // namespace ramie::net
