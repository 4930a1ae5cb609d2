#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <limits>
#include <ramie/net/tcp.hpp>

#include "netpoll/net/resolve.hpp"
#include "netpoll/net/socket_address.hpp"
#include "netpoll/poller/operation.hpp"

namespace ramie::net {
namespace {

using namespace netpoll;  // NOLINT(google-build-using-namespace)

enum class Switch : int { off, on };  // NOLINT(performance-enum-size): the kernel reads an int.

void set(const os::UniqueFd& socket, int level, int option, Switch value) noexcept {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

/// Connections that a listener accepts inherit its TCP_NODELAY.
os::UniqueFd open_socket(const SocketAddress& address, std::error_code& error) noexcept {
  os::UniqueFd socket(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  error = socket ? std::error_code() : os::last_error();
  if (socket) set(socket, IPPROTO_TCP, TCP_NODELAY, Switch::on);
  return socket;
}

endpoint local_endpoint_of(PollDesc& desc) {
  const Use use(desc);
  SocketAddress address;
  const auto error = use ? IoResult::of(getsockname(use.fd(), address.get(), &address.size)).error : use.refusal();
  if (error) throw_io_error(error, "get the local address of", desc);
  return address.to_endpoint();
}

tcp_listener listen_on(const endpoint& local, std::error_code& error) {
  SocketAddress address(local);
  os::UniqueFd socket = open_socket(address, error);
  if (error) return {};
  set(socket, SOL_SOCKET, SO_REUSEADDR, Switch::on);
  if (local.family() == ip_family::v6) set(socket, IPPROTO_IPV6, IPV6_V6ONLY, Switch::off);
  // The kernel caps the backlog at net.core.somaxconn.
  if (bind(socket.get(), address.get(), address.size) != 0 ||
      ::listen(socket.get(), std::numeric_limits<std::uint16_t>::max()) != 0 ||
      getsockname(socket.get(), address.get(), &address.size) != 0) {
    error = os::last_error();
    return {};
  }
  return tcp_listener(PollDesc::open(std::move(socket), DescKind::listener, address.to_endpoint()));
}

/// Errors of the connection that was to be accepted, not of the listener: see accept(2).
bool spoils_only_the_connection(std::error_code error) noexcept {
  constexpr std::array codes = {ECONNABORTED, EPROTO,       ENETDOWN,    ENOPROTOOPT, EHOSTDOWN,
                                ENONET,       EHOSTUNREACH, ENETUNREACH, EOPNOTSUPP};
  return error.category() == std::system_category() && std::count(codes.begin(), codes.end(), error.value()) != 0;
}

}  // namespace

endpoint tcp_stream::local_endpoint() const { return local_endpoint_of(poll_desc()); }
endpoint tcp_stream::remote_endpoint() const { return poll_desc().address(); }

tcp_stream tcp_listener::accept(std::error_code& error) {
  PollDesc& desc = PollDesc::of(handle_);
  SocketAddress peer;
  IoResult result;
  do {
    result = perform(desc, Direction::read, "accept",
                     [&](int fd) { return accept4(fd, peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC); });
  } while (spoils_only_the_connection(result.error));
  error = result.error && desc.is_closed() ? std::make_error_code(std::errc::bad_file_descriptor) : result.error;
  if (error) return {};
  return tcp_stream(PollDesc::open(os::UniqueFd(static_cast<int>(result.bytes)), DescKind::tcp, peer.to_endpoint()));
}

tcp_stream tcp_listener::accept() {
  std::error_code error;
  tcp_stream peer = accept(error);
  if (error) throw_io_error(error, "accept on", PollDesc::of(handle_));
  return peer;
}

void tcp_listener::close() noexcept { PollDesc::of(handle_).close(); }
endpoint tcp_listener::local_endpoint() const { return PollDesc::of(handle_).address(); }
int tcp_listener::native_handle() const noexcept { return PollDesc::of(handle_).expose(); }

tcp_listener listen(std::string_view address, std::error_code& error) {
  const HostAndPort target = split_address(address, error);
  if (error) return {};
  if (target.host.empty()) {
    tcp_listener both = listen_on(endpoint(ip_family::v6, {}, target.port), error);
    if (error != std::errc::address_family_not_supported) return both;
    return listen_on(endpoint(ip_family::v4, {}, target.port), error);
  }
  const std::vector<endpoint> found = look_up(target, error);
  if (error) return {};
  // A name with addresses of both families means the IPv4 one, which every client tries.
  const auto v4 =
      std::find_if(found.begin(), found.end(), [](const endpoint& e) { return e.family() == ip_family::v4; });
  return listen_on(v4 != found.end() ? *v4 : found.front(), error);
}

tcp_listener listen(std::string_view address) {
  std::error_code error;
  tcp_listener listener = listen(address, error);
  if (error) throw_address_error(error, "listen on", address);
  return listener;
}

tcp_listener listen(const endpoint& address) { return listen(address.to_string()); }

tcp_stream connect(const endpoint& address, std::error_code& error) {
  G& g = sched::require_g("connect");
  if ((error = io_checkpoint())) return {};
  const SocketAddress remote(address);
  os::UniqueFd socket = open_socket(remote, error);
  if (error) return {};
  tcp_stream stream(PollDesc::open(std::move(socket), DescKind::tcp, address));
  {
    // Asking again tells how it went, and on loopback it is over by then.
    Operation operation(stream.poll_desc(), Direction::write);
    const auto ask = [&] { return ::connect(operation.fd(), remote.get(), remote.size); };
    error = operation.attempt(ask).error;
    while (error == std::errc::operation_in_progress || error == std::errc::connection_already_in_progress) {
      if (error == std::errc::connection_already_in_progress) operation.mark_drained();
      if ((error = operation.wait(g))) break;
      error = operation.attempt(ask).error;
    }
  }
  return error ? tcp_stream() : std::move(stream);
}

tcp_stream connect(const endpoint& address) {
  std::error_code error;
  tcp_stream stream = connect(address, error);
  if (error) throw_address_error(error, "connect to", address.to_string());
  return stream;
}

tcp_stream connect(std::string_view address, std::error_code& error) {
  sched::require_g("connect");
  HostAndPort target = split_address(address, error);
  if (error) return {};
  if (target.host.empty()) target.host = "localhost";
  for (const endpoint& candidate : look_up(target, error)) {
    tcp_stream stream = connect(candidate, error);
    if (!error) return stream;
  }
  return {};
}

tcp_stream connect(std::string_view address) {
  std::error_code error;
  tcp_stream stream = connect(address, error);
  if (error) throw_address_error(error, "connect to", address);
  return stream;
}

}  // namespace ramie::net
