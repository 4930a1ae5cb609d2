#include "netpoll/net/resolve.hpp"

#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <ramie/detail/blocking_job.hpp>

#include "runtime/os/unique_fd.hpp"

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
    const int status = getaddrinfo(target.host.c_str(), std::to_string(target.port).c_str(), &hints, &list);
    if (status != 0) {
      error = status == EAI_SYSTEM ? os::last_error() : std::error_code(status, resolver_category);
      return;
    }
    for (const addrinfo* entry = list; entry; entry = entry->ai_next) {
      SocketAddress address;
      std::memcpy(&address.storage, entry->ai_addr, std::min(entry->ai_addrlen, address.size));
      found.push_back(address.to_endpoint());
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

}  // namespace ramie::net
