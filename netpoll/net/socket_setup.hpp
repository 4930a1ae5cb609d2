// The steps from nothing to a socket that is bound or connected, for every family and type.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <ramie/net/options.hpp>

#include "netpoll/net/socket_address.hpp"
#include "netpoll/poller/operation.hpp"

namespace ramie::net {

enum class SocketType : std::uint8_t { stream = SOCK_STREAM, datagram = SOCK_DGRAM };

[[nodiscard]] std::error_code apply(int fd, const socket_options& options) noexcept;

/// A non-blocking socket of the family of `address`; for TCP with TCP_NODELAY, unless the options say otherwise.
os::UniqueFd open_socket(const SocketAddress& address, SocketType type, socket_options options,
                         std::error_code& error) noexcept;

/// Bound to `address`, and listening if it is a stream.
detail::PollHandle open_bound(SocketAddress address, SocketType type, const bind_options& options,
                              std::error_code& error);
/// The same for "host:port".
detail::PollHandle open_bound(std::string_view address, SocketType type, const bind_options& options,
                              std::error_code& error);

/// Ready to connect to `remote`.
os::UniqueFd open_client(const SocketAddress& remote, SocketType type, const connect_options& options,
                         std::error_code& error) noexcept;

/// Throws if the socket is closed.
SocketAddress local_address_of(netpoll::PollDesc& desc);

/// Tries until `call`, which returns an IoResult, does not say EAGAIN, with ever longer pauses. It is for a full queue
/// at a Unix socket that ours is not connected to, of which no poller is told.
template <class Call>
netpoll::IoResult retry_with_pauses(Call call) {
  using namespace std::chrono_literals;
  for (detail::Duration pause = 50us;; pause = std::min<detail::Duration>(2 * pause, 20ms)) {
    if (const std::error_code error = netpoll::io_checkpoint()) return {.error = error};
    if (const netpoll::IoResult result = call(); !result.would_block()) return result;
    static_cast<void>(detail::gopark_interruptibly(detail::WaitReason::io_write, detail::after(pause)));
  }
}

/// Calls the form that takes an error_code, and throws that as having come from `operation` with `address`.
template <class Call>
auto or_throw(std::string_view operation, std::string_view address, Call call) {
  return netpoll::or_throw(call, [&](std::error_code error) { throw_address_error(error, operation, address); });
}

}  // namespace ramie::net
