#pragma once

#include <ramie/net/endpoint.hpp>
#include <system_error>
#include <vector>

#include "netpoll/net/socket_address.hpp"

namespace ramie::net {

/// The addresses of a host, best first, and at least one unless it fails. A name is looked up off the P.
std::vector<endpoint> look_up(const HostAndPort& target, std::error_code& error);

}  // namespace ramie::net
