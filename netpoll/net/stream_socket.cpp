#include <sys/socket.h>

#include <ramie/net/session.hpp>
#include <ramie/net/stream_socket.hpp>

#include "netpoll/poller/operation.hpp"
#include "runtime/sched/interrupt.hpp"

namespace ramie {

using namespace netpoll;  // NOLINT(google-build-using-namespace)

namespace net {
namespace {

IoResult failure(std::errc error) noexcept { return {.error = std::make_error_code(error)}; }

IoResult receive_borrowed(Operation& operation, G* g, borrowed_buffer& buffer) {
  buffer = borrowed_buffer::borrow();
  const IoResult result = operation.receive(g, buffer);
  buffer.resize(result.bytes);
  if (result.bytes == 0) buffer = {};
  return result;
}

/// `receive` makes one try.
template <class Receive>
[[gnu::always_inline]] inline IoResult read_with(PollDesc& desc, Receive receive) {
  G& g = sched::require_g("read");
  if (const std::error_code error = io_checkpoint()) return {.error = error};
  Operation operation(desc, Direction::read);
  if (!operation) return {.error = operation.refusal()};
  for (;;) {
    if (const std::error_code error = operation.wait(g)) return {.error = error};
    if (const IoResult result = receive(operation, &g); !result.would_block()) return result;
  }
}

template <class Receive>
[[gnu::always_inline]] inline IoResult try_read_with(PollDesc& desc, Receive receive) {
  Operation operation(desc, Direction::read);
  if (!operation) return {.error = operation.refusal()};
  return receive(operation, sched::running_g());
}

enum class Amount : std::uint8_t { some, all };

[[gnu::always_inline]] inline IoResult write_to(PollDesc& desc, const_bytes data, Amount amount) {
  G& g = sched::require_g("write");
  // A fiber that has had its slice gives way afterwards, so that its reply does not queue a second time.
  if (const Wake wake = sched::interruption(g); wake != Wake::ready) return {.error = to_error_code(wake)};
  Operation operation(desc, Direction::write);
  if (!operation) return {.error = operation.refusal()};
  if (operation.has_hole()) return failure(std::errc::broken_pipe);

  IoResult total;
  while (!data.empty() && !total.error && (amount == Amount::all || total.bytes == 0)) {
    total.error = operation.wait(g);
    if (total.error) break;
    const IoResult result = operation.send(&g, data);
    if (result.would_block()) continue;
    total = {.bytes = total.bytes + result.bytes, .error = result.error};
    data.remove_prefix(result.bytes);
  }
  if (total.error && total.bytes != 0) operation.mark_hole();
  if (g.overdue.load(relaxed)) [[unlikely]]
    static_cast<void>(attend_to_alerts(g));
  return total;
}

std::size_t unwrap(const IoResult& result, std::error_code& error) noexcept {
  error = result.error;
  return result.bytes;
}

/// Calls the form that takes an error_code, and throws that.
template <class Call>
[[gnu::always_inline]] inline auto or_throw(const stream_socket& socket, std::string_view operation, Call call) {
  std::error_code error;
  auto result = call(error);
  if (error) [[unlikely]]
    throw_io_error(error, operation, socket.poll_desc());
  return result;
}

std::string_view read_name(mutable_bytes buffer) noexcept {
  return buffer.empty() ? "read into an empty buffer from" : "read from";
}

}  // namespace

std::size_t stream_socket::read_some(mutable_bytes buffer, std::error_code& error) {
  if (buffer.empty()) return unwrap(failure(std::errc::invalid_argument), error);
  return unwrap(read_with(poll_desc(), [&](Operation& operation, G* g) { return operation.receive(g, buffer); }),
                error);
}

std::optional<std::size_t> stream_socket::try_read_some(mutable_bytes buffer, std::error_code& error) {
  const IoResult result =
      buffer.empty()
          ? failure(std::errc::invalid_argument)
          : try_read_with(poll_desc(), [&](Operation& operation, G* g) { return operation.receive(g, buffer); });
  error = result.would_block() ? std::error_code() : result.error;
  return result.error ? std::nullopt : std::optional(result.bytes);
}

borrowed_buffer stream_socket::read_borrowed(std::error_code& error) {
  borrowed_buffer buffer;
  error =
      read_with(poll_desc(), [&](Operation& operation, G* g) { return receive_borrowed(operation, g, buffer); }).error;
  return buffer;
}

std::optional<borrowed_buffer> stream_socket::try_read_borrowed(std::error_code& error) {
  borrowed_buffer buffer;
  const IoResult result =
      try_read_with(poll_desc(), [&](Operation& operation, G* g) { return receive_borrowed(operation, g, buffer); });
  error = result.would_block() ? std::error_code() : result.error;
  return result.error ? std::nullopt : std::optional(std::move(buffer));
}

void stream_socket::write(const_bytes data, std::error_code& error) {
  error = write_to(poll_desc(), data, Amount::all).error;
}

std::size_t stream_socket::write_some(const_bytes data, std::error_code& error) {
  return unwrap(write_to(poll_desc(), data, Amount::some), error);
}

std::size_t stream_socket::try_write_some(const_bytes data, std::error_code& error) {
  Operation operation(poll_desc(), Direction::write);
  if (!operation) return unwrap({.error = operation.refusal()}, error);
  if (operation.has_hole()) return unwrap(failure(std::errc::broken_pipe), error);
  // Never in a batch: this is what runs just before a fiber parks.
  const IoResult result = operation.send(nullptr, data);
  return unwrap(result.would_block() ? IoResult() : result, error);
}

void stream_socket::shutdown_write(std::error_code& error) {
  const Use use(poll_desc());
  error = use ? IoResult::of(::shutdown(use.fd(), SHUT_WR)).error : use.refusal();
}

std::size_t stream_socket::read_some(mutable_bytes buffer) {
  return or_throw(*this, read_name(buffer), [&](std::error_code& error) { return read_some(buffer, error); });
}

std::optional<std::size_t> stream_socket::try_read_some(mutable_bytes buffer) {
  return or_throw(*this, read_name(buffer), [&](std::error_code& error) { return try_read_some(buffer, error); });
}

borrowed_buffer stream_socket::read_borrowed() {
  return or_throw(*this, "read from", [&](std::error_code& error) { return read_borrowed(error); });
}

std::optional<borrowed_buffer> stream_socket::try_read_borrowed() {
  return or_throw(*this, "read from", [&](std::error_code& error) { return try_read_borrowed(error); });
}

void stream_socket::write(const_bytes data) {
  std::error_code error;
  write(data, error);
  if (error) [[unlikely]]
    throw_io_error(error, "write to", poll_desc());
}

std::size_t stream_socket::write_some(const_bytes data) {
  return or_throw(*this, "write to", [&](std::error_code& error) { return write_some(data, error); });
}

std::size_t stream_socket::try_write_some(const_bytes data) {
  return or_throw(*this, "write to", [&](std::error_code& error) { return try_write_some(data, error); });
}

void stream_socket::shutdown_write() {
  std::error_code error;
  shutdown_write(error);
  if (error) throw_io_error(error, "shut down writing to", poll_desc());
}

void stream_socket::close() noexcept { poll_desc().close(); }
void stream_socket::abort() noexcept { poll_desc().close(Ending::reset); }
bool stream_socket::is_open() const noexcept { return !poll_desc().is_closed(); }
int stream_socket::native_handle() const noexcept { return poll_desc().expose(); }
PollDesc& stream_socket::poll_desc() const noexcept { return PollDesc::of(handle_); }

}  // namespace net

Readiness detail::await_readable(net::stream_socket& socket, Instant limit, const Atomic<bool>* stop) noexcept {
  const bool interrupted = checkpoint() != Wake::ready;
  G& g = *sched::running_g();
  Operation operation(socket.poll_desc(), Direction::read);
  if (!operation) return interrupted ? Readiness::give_up : Readiness::readable;

  const bool stopping = stop && stop->load(acquire);
  if (!interrupted && (stopping || !operation.is_drained())) {
    operation.withdraw(g);
    // poll, because a peek with recv would consume a pending error.
    pollfd request{.fd = operation.fd(), .events = POLLIN, .revents = 0};
    const IoResult polled = operation.attempt([&] { return ::poll(&request, 1, 0); });
    if (polled.error || polled.bytes != 0) return Readiness::readable;
    operation.mark_drained();
  }
  if (!interrupted && !stopping) return operation.wait_without_stack(g, limit);
  operation.withdraw(g);
  return Readiness::give_up;
}

}  // namespace ramie
