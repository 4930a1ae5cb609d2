// Between endpoints and what the kernel and people write.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <ramie/net/endpoint.hpp>
#include <string>
#include <string_view>
#include <system_error>

namespace ramie::net {

/// An IP address in the kernel's form. By default it is room for the kernel to fill.
struct SocketAddress {
  SocketAddress() = default;
  explicit SocketAddress(const endpoint& from) noexcept;

  [[nodiscard]] sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&storage); }
  [[nodiscard]] sa_family_t family() const noexcept { return storage.sin6_family; }
  /// An IPv4 peer of a socket for both families comes out as IPv4.
  [[nodiscard]] endpoint to_endpoint() const noexcept;

  sockaddr_in6 storage{};
  socklen_t size = sizeof storage;
};

struct HostAndPort {
  std::string host;  // Empty in ":80".
  std::uint16_t port = 0;
};

/// Takes "host:port" apart. An error compares equal to errc::invalid_argument, and its message tells what is wrong.
HostAndPort split_address(std::string_view address, std::error_code& error);

/// Throws `error` as having come from `operation`, such as "listen on", with this address.
[[noreturn]] void throw_address_error(std::error_code error, std::string_view operation, std::string_view address);

}  // namespace ramie::net
