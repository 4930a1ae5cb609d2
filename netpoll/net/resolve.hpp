#pragma once

#include <ramie/net/endpoint.hpp>
#include <system_error>
#include <vector>

#include "netpoll/net/socket_address.hpp"

namespace ramie::net {

/// The addresses of a host, best first, and at least one unless it fails. An empty host is localhost.
std::vector<endpoint> look_up(const HostAndPort& target, std::error_code& error);

/// For a socket that can have only one: of both families it is the IPv4 one, which every peer tries.
endpoint look_up_one(const HostAndPort& target, std::error_code& error);

}  // namespace ramie::net
