#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <ramie/net/session.hpp>
#include <ramie/net/tcp.hpp>
#include <stop_token>

namespace ramie::net {

struct serve_options {
  /// Once it fires, serve() stops accepting, ends idle sessions, waits for the other handlers, and returns.
  std::stop_token stop = {};
  /// How long handlers have after `stop` before they are cancelled.
  std::chrono::steady_clock::duration grace = std::chrono::seconds(10);
  /// At this many, new connections wait in the kernel's queue. With 0, only descriptors and memory limit them.
  std::size_t max_connections = 0;
  /// Is given each exception that ends a handler. By default they are logged, except a peer's reset.
  std::function<void(std::exception_ptr)> on_error = {};
  /// How long a session may wait for its first data.
  idle first_wait = {};
};

/// Calls `handler(tcp_stream)` in a new fiber for each connection. If it returns a net::session, that is resumed
/// whenever its socket is readable. A handler's exception ends that connection only. Returns after `options.stop`,
/// throws if cancelled; either way no handler outlives it.
template <class Handler>
void serve(tcp_listener listener, Handler&& handler, const serve_options& options = {});

}  // namespace ramie::net
