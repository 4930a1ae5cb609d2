#include "netpoll/net/resolve.hpp"

#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <ramie/detail/blocking_job.hpp>
#include <ramie/net/resolve.hpp>

#include "netpoll/net/socket_setup.hpp"

namespace ramie::net {
namespace {

class ResolverCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "getaddrinfo"; }
  [[nodiscard]] std::string message(int value) const override { return gai_strerror(value); }
};

const ResolverCategory resolver_category;

struct Query {
  HostAndPort target;
  std::vector<endpoint> found = {};
  std::error_code error = {};

  void ask() noexcept {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* list = nullptr;
    const char* host = target.host.empty() ? "localhost" : target.host.c_str();
    const int status = getaddrinfo(host, std::to_string(target.port).c_str(), &hints, &list);
    if (status != 0) {
      error = status == EAI_SYSTEM ? os::last_error() : std::error_code(status, resolver_category);
      return;
    }
    for (const addrinfo* entry = list; entry; entry = entry->ai_next) {
      SocketAddress address;
      std::memcpy(&address.storage, entry->ai_addr, std::min(entry->ai_addrlen, address.size));
      const endpoint next = address.to_endpoint();
      if (std::ranges::count(found, next) == 0) found.push_back(next);
    }
    freeaddrinfo(list);
  }
};

}  // namespace

std::vector<endpoint> look_up(const HostAndPort& target, std::error_code& error) {
  if (const auto numeric = endpoint::from_address(target.host, target.port)) return {*numeric};
  const auto query = std::make_shared<Query>(Query{.target = target});
  error = detail::to_error_code(detail::run_abandonable([query] { query->ask(); }));
  if (error) return {};
  error = query->error;
  return std::move(query->found);
}

endpoint look_up_one(const HostAndPort& target, std::error_code& error) {
  const std::vector<endpoint> found = look_up(target, error);
  return error ? endpoint() : *std::ranges::min_element(found, {}, &endpoint::family);
}

std::vector<endpoint> resolve(std::string_view address, std::error_code& error) {
  const HostAndPort target = split_address(address, error);
  return error ? std::vector<endpoint>() : look_up(target, error);
}

std::vector<endpoint> resolve(std::string_view address) {
  return or_throw("resolve", address, [&](std::error_code& error) { return resolve(address, error); });
}

}  // namespace ramie::net
