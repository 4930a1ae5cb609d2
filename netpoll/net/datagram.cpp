#include <algorithm>
#include <array>
#include <ramie/net/datagram.hpp>

#include "netpoll/net/resolve.hpp"
#include "netpoll/net/shared_socket.hpp"
#include "netpoll/net/socket_setup.hpp"

namespace ramie::net {
namespace {

using namespace netpoll;  // NOLINT(google-build-using-namespace)

constexpr std::size_t most_per_call = 64;
constexpr int receive_flags = MSG_DONTWAIT | MSG_TRUNC;  // With MSG_TRUNC, the count is the datagram's whole size.
constexpr int send_flags = MSG_DONTWAIT | MSG_NOSIGNAL;

template <class Address>
constexpr bool is_ip = std::is_same_v<Address, endpoint>;

template <class Address>
Address convert(const SocketAddress& address) {
  if constexpr (is_ip<Address>) {
    return address.to_endpoint();
  } else {
    return address.to_path();
  }
}

std::string text_of(const endpoint& address) { return address.to_string(); }
std::string_view text_of(const std::string& path) noexcept { return path; }

template <class Incoming>
void fill_in(Incoming& datagram, std::size_t whole_size, const SocketAddress& from) {
  datagram.size = std::min(whole_size, datagram.buffer.size());
  datagram.truncated = whole_size > datagram.size;
  datagram.from = convert<decltype(datagram.from)>(from);
}

enum class Target : std::uint8_t { peer, named };

template <class Address, class Call>
IoResult send_with(const datagram_socket<Address>& socket, Target target, Call call) {
  if (is_ip<Address> || target == Target::peer) return perform_shared(socket, Direction::write, "send", call);
  sched::require_g("send");
  return retry_with_pauses([&] { return try_shared(socket, call); });
}

/// The arguments of recvmmsg or sendmmsg. They are in a borrowed buffer, so that only the entries in use are touched.
class Batch {
 public:
  /// Returns the entry's address.
  SocketAddress& add(const std::byte* data, std::size_t size) noexcept {
    Entry& entry = *::new (&entries_[size_]) Entry{.part = {const_cast<std::byte*>(data), size}, .address = {}};
    ::new (&headers_[size_++]) mmsghdr{{.msg_iov = &entry.part, .msg_iovlen = 1}, 0};
    return entry.address;
  }

  /// Has the kernel read or write the address of the last entry.
  void use_address() noexcept {
    msghdr& header = headers_[size_ - 1].msg_hdr;
    header.msg_name = entries_[size_ - 1].address.get();
    header.msg_namelen = entries_[size_ - 1].address.size;
  }

  [[nodiscard]] unsigned size() const noexcept { return size_; }
  [[nodiscard]] mmsghdr* headers() const noexcept { return headers_; }
  [[nodiscard]] const SocketAddress& sender(std::size_t index) noexcept {
    entries_[index].address.size = headers_[index].msg_hdr.msg_namelen;
    return entries_[index].address;
  }

 private:
  struct Entry {
    iovec part;
    SocketAddress address;
  };
  static_assert(most_per_call * (sizeof(mmsghdr) + sizeof(Entry)) <= borrowed_buffer::capacity);

  borrowed_buffer room_ = borrowed_buffer::borrow();
  mmsghdr* headers_ = reinterpret_cast<mmsghdr*>(room_.data());
  Entry* entries_ = reinterpret_cast<Entry*>(headers_ + most_per_call);
  unsigned size_ = 0;
};

}  // namespace

template <class Address>
auto datagram_socket<Address>::receive(mutable_bytes buffer, std::error_code& error) -> incoming {
  SocketAddress from;
  const IoResult result = perform_shared(*this, Direction::read, "receive", [&](int fd) {
    return recvfrom(fd, buffer.data(), buffer.size(), receive_flags, from.get(), &from.size);
  });
  incoming datagram{.buffer = buffer};
  error = result.error;
  if (!error) fill_in(datagram, result.bytes, from);
  return datagram;
}

template <class Address>
std::size_t datagram_socket<Address>::receive_batch(std::span<incoming> slots, std::error_code& error) {
  if (slots.empty()) return IoResult::failure(std::errc::invalid_argument).unwrap(error);
  slots = slots.first(std::min(slots.size(), most_per_call));
  Batch batch;
  for (const incoming& slot : slots) {
    batch.add(slot.buffer.data(), slot.buffer.size());
    batch.use_address();
  }
  const auto receive = [&](int fd) { return recvmmsg(fd, batch.headers(), batch.size(), receive_flags, nullptr); };
  const std::size_t count = perform_shared(*this, Direction::read, "receive", receive, slots.size()).unwrap(error);
  for (std::size_t i = 0; i < count; ++i) fill_in(slots[i], batch.headers()[i].msg_len, batch.sender(i));
  return count;
}

template <class Address>
void datagram_socket<Address>::send(const_bytes data, std::error_code& error) {
  error =
      send_with(*this, Target::peer, [&](int fd) { return ::send(fd, data.data(), data.size(), send_flags); }).error;
}

template <class Address>
void datagram_socket<Address>::send_to(const_bytes data, const Address& to, std::error_code& error) {
  const SocketAddress address = SocketAddress::of(to, error);
  const auto send = [&](int fd) {
    return sendto(fd, data.data(), data.size(), send_flags, address.get(), address.size);
  };
  if (!error) error = send_with(*this, Target::named, send).error;
}

template <class Address>
std::size_t datagram_socket<Address>::send_batch(std::span<const outgoing> datagrams, std::error_code& error) {
  std::size_t sent = 0;
  for (error.clear(); sent < datagrams.size() && !error;) {
    Batch batch;
    for (const outgoing& datagram : datagrams.subspan(sent, std::min(datagrams.size() - sent, most_per_call))) {
      const SocketAddress address = datagram.to ? SocketAddress::of(*datagram.to, error) : SocketAddress();
      if (error) break;  // Those before it still go, and then it is the first.
      batch.add(datagram.data.data(), datagram.data.size()) = address;
      if (datagram.to) batch.use_address();
    }
    if (batch.size() == 0) break;
    const auto send = [&](int fd) { return sendmmsg(fd, batch.headers(), batch.size(), send_flags); };
    sent += send_with(*this, datagrams[sent].to ? Target::named : Target::peer, send).unwrap(error);
  }
  return sent;
}

template <class Address>
auto datagram_socket<Address>::receive(mutable_bytes buffer) -> incoming {
  return or_throw(poll_desc(), "receive on", [&](std::error_code& error) { return receive(buffer, error); });
}

template <class Address>
std::size_t datagram_socket<Address>::receive_batch(std::span<incoming> slots) {
  return or_throw(poll_desc(), "receive on", [&](std::error_code& error) { return receive_batch(slots, error); });
}

template <class Address>
void datagram_socket<Address>::send(const_bytes data) {
  or_throw(poll_desc(), "send on", [&](std::error_code& error) { send(data, error); });
}

template <class Address>
void datagram_socket<Address>::send_to(const_bytes data, const Address& to) {
  std::error_code error;
  send_to(data, to, error);
  if (error) throw_address_error(error, "send to", text_of(to));
}

template <class Address>
void datagram_socket<Address>::send_batch(std::span<const outgoing> datagrams) {
  std::error_code error;
  const std::size_t sent = send_batch(datagrams, error);
  if (!error) return;
  if (const auto& to = datagrams[sent].to) throw_address_error(error, "send to", text_of(*to));
  throw_io_error(error, "send on", poll_desc());
}

template <class Address>
Address datagram_socket<Address>::local_endpoint() const {
  return convert<Address>(local_address_of(poll_desc()));
}

template class datagram_socket<endpoint>;
template class datagram_socket<std::string>;

udp_socket bind_udp(std::string_view address, std::error_code& error, const bind_options& options) {
  return udp_socket(open_bound(address, SocketType::datagram, options, error));
}

udp_socket connect_udp(std::string_view address, std::error_code& error, const connect_options& options) {
  const HostAndPort target = split_address(address, error);
  const endpoint peer = error ? endpoint() : look_up_one(target, error);
  if (error) return {};
  const SocketAddress remote(peer);
  os::UniqueFd socket = open_client(remote, SocketType::datagram, options, error);
  if (!error) error = IoResult::uninterrupted([&] { return ::connect(socket.get(), remote.get(), remote.size); }).error;
  return error ? udp_socket() : udp_socket(PollDesc::open(std::move(socket), DescKind::other, peer));
}

udp_socket bind_udp(std::string_view address, const bind_options& options) {
  return or_throw("bind to", address, [&](std::error_code& error) { return bind_udp(address, error, options); });
}

udp_socket connect_udp(std::string_view address, const connect_options& options) {
  return or_throw("connect to", address, [&](std::error_code& error) { return connect_udp(address, error, options); });
}

}  // namespace ramie::net
