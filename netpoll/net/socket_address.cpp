#include "netpoll/net/socket_address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <ramie/detail/report.hpp>
#include <ramie/detail/wait.hpp>

#include "runtime/os/text.hpp"

namespace ramie::net {
namespace {

enum class Flaw : std::uint8_t { no_port = 1, bad_port, no_brackets, bad_brackets, bad_host, url };

class AddressCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "ramie.address"; }

  [[nodiscard]] std::string message(int value) const override {
    switch (static_cast<Flaw>(value)) {
      case Flaw::no_port: return "the address has no port; write HOST:PORT, or :PORT for every interface";
      case Flaw::bad_port: return "the port is not a number from 0 to 65535";
      case Flaw::no_brackets: return "the address has too many colons; write an IPv6 address as [::1]:80";
      case Flaw::bad_brackets: return "the brackets do not hold an IPv6 address";
      case Flaw::bad_host: return "the host is neither an IP address nor a name";
      case Flaw::url: return "the address is a URL; write only HOST:PORT";
    }
    return "malformed address";
  }

  [[nodiscard]] std::error_condition default_error_condition(int /*value*/) const noexcept override {
    return std::errc::invalid_argument;
  }
};

const AddressCategory address_category;

bool may_be_name(std::string_view host) noexcept {
  constexpr std::size_t longest_name = 254;
  const bool has_odd_character = std::any_of(host.begin(), host.end(), [](char c) {
    return static_cast<unsigned char>(c) <= ' ' || std::string_view("[]/\\@%\x7f").find(c) != std::string_view::npos;
  });
  // The resolver would take "1.2.3" for 1.2.0.3.
  return host.size() <= longest_name && !has_odd_character && host.find_first_not_of("0123456789.") != host.npos;
}

std::optional<Flaw> take_apart(std::string_view address, HostAndPort& parts) {
  if (address.find("://") != std::string_view::npos) return Flaw::url;
  const std::size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || address.ends_with(']')) return Flaw::no_port;

  std::string_view host = os::trim(address.substr(0, colon));
  if (host.starts_with('[')) {
    if (!host.ends_with(']')) return Flaw::bad_brackets;
    host = host.substr(1, host.size() - 2);
    const auto numeric = endpoint::from_address(host, 0);
    if (!numeric || numeric->family() != ip_family::v6) return Flaw::bad_brackets;
  } else if (host.find(':') != std::string_view::npos) {
    return Flaw::no_brackets;
  } else if (!host.empty() && !endpoint::from_address(host, 0) && !may_be_name(host)) {
    return Flaw::bad_host;
  }

  const auto port = os::parse_count(address.substr(colon + 1));
  if (!port || *port > std::numeric_limits<std::uint16_t>::max()) return Flaw::bad_port;
  parts = {.host = std::string(host), .port = static_cast<std::uint16_t>(*port)};
  return std::nullopt;
}

}  // namespace

SocketAddress::SocketAddress(const endpoint& from) noexcept {
  if (from.family() == ip_family::v6) {
    storage.sin6_family = AF_INET6;
    storage.sin6_port = htons(from.port());
    storage.sin6_scope_id = from.scope_id();
    std::memcpy(&storage.sin6_addr, from.bytes().data(), sizeof storage.sin6_addr);
  } else {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(from.port()), .sin_addr = {}, .sin_zero = {}};
    std::memcpy(&v4.sin_addr, from.bytes().data(), sizeof v4.sin_addr);
    std::memcpy(&storage, &v4, sizeof v4);
    size = sizeof v4;
  }
}

endpoint SocketAddress::to_endpoint() const noexcept {
  endpoint::address_bytes bytes{};
  const std::uint16_t port = ntohs(storage.sin6_port);  // It is at the same place in both families.
  if (family() == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, &storage, sizeof v4);
    std::memcpy(bytes.data(), &v4.sin_addr, sizeof v4.sin_addr);
    return {ip_family::v4, bytes, port};
  }
  if (IN6_IS_ADDR_V4MAPPED(&storage.sin6_addr)) {
    std::memcpy(bytes.data(), &storage.sin6_addr.s6_addr[12], sizeof(in_addr));
    return {ip_family::v4, bytes, port};
  }
  std::memcpy(bytes.data(), &storage.sin6_addr, bytes.size());
  return {ip_family::v6, bytes, port, storage.sin6_scope_id};
}

HostAndPort split_address(std::string_view address, std::error_code& error) {
  HostAndPort parts;
  const std::optional<Flaw> flaw = take_apart(os::trim(address), parts);
  error = flaw ? std::error_code(static_cast<int>(*flaw), address_category) : std::error_code();
  return parts;
}

void throw_address_error(std::error_code error, std::string_view operation, std::string_view address) {
  constexpr std::size_t longest_shown = 300;
  const std::string_view quote = error.category() == address_category ? "\"" : "";
  const std::string shown = detail::printable(address.substr(0, longest_shown));
  detail::throw_error(error, fmt::format("{} {}{}{}", operation, quote, shown, quote));
}

}  // namespace ramie::net
