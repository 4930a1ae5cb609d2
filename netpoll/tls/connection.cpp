#include "netpoll/tls/connection.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <ramie/cancel.hpp>
#include <ramie/detail/wait.hpp>
#include <ramie/fiber.hpp>
#include <utility>

namespace ramie::tls {
namespace {

/// Plaintext sealed for one send, and so about the most that a stalled peer makes a connection hold.
constexpr std::size_t largest_batch = std::size_t{64} << 10;
/// The most output that a peer can provoke without reading it.
constexpr std::size_t largest_backlog = 2 * largest_batch;
constexpr std::chrono::seconds longest_linger{10};

/// A call that finds its data in a buffer never reaches the socket, and must give way and be interruptible even so.
std::error_code interruption(Patience patience) {
  const detail::Wake wake = patience == Patience::wait ? detail::checkpoint() : detail::Wake::ready;
  return wake == detail::Wake::ready ? std::error_code() : detail::to_error_code(wake);
}

void release(std::string& text) noexcept { std::string().swap(text); }

}  // namespace

/// A user's hold on one direction. If it cannot be had, `error` says why.
class Connection::Turn {
 public:
  Turn(Connection& connection, Holder& holder, std::error_code& error)
      : connection_(connection), holder_(holder), error_(error) {
    std::unique_lock lock(connection_.mutex_);
    while (holder_ == Holder::alert) {
      lock.unlock();
      yield();
      lock.lock();
    }
    if (connection_.closed_) {
      error = std::make_error_code(std::errc::bad_file_descriptor);
    } else if (holder_ == Holder::user) {
      error = std::make_error_code(std::errc::device_or_resource_busy);
    } else {
      error.clear();
      holder_ = Holder::user;
      held_ = true;
    }
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  ~Turn() {
    if (!held_) return;
    const std::lock_guard lock(connection_.mutex_);
    holder_ = Holder::nobody;
    if (error_ && connection_.closed_) error_ = std::make_error_code(std::errc::bad_file_descriptor);
  }

 private:
  Connection& connection_;
  Holder& holder_;
  std::error_code& error_;
  bool held_ = false;
};

Connection::Connection(net::tcp_stream socket, std::shared_ptr<const Settings> settings)
    : socket_(std::move(socket)), engine_(std::move(settings)) {}

// No other fiber knows the connection yet, so this needs neither mutex nor turns.
std::error_code Connection::shake_hands(std::string_view host) {
  std::error_code error = engine_.is_server() ? std::error_code() : engine_.expect_server(host);
  while (!error) {
    const bool done = engine_.shake_hands(unread_);
    if (engine_.failure()) {
      try_send_alert();
      return engine_.failure();
    }
    // In TLS 1.3 the server's last output is a ticket. It goes with the first write: a client that only writes would
    // close with the ticket unread, and the reset that this causes can destroy the end of its data.
    const bool ticket_follows = done && engine_.version() == version::tls1_3;
    expects_ticket_ = ticket_follows && !engine_.is_server();
    if (!ticket_follows || !engine_.is_server()) {
      collect_output();
      send(Patience::wait, error);
    }
    if (done) break;
    if (!error) receive(Patience::wait, error);
  }
  if (unread_.empty()) received_ = {};
  return error;
}

/// `take()` decrypts what there is and returns the count.
std::optional<std::size_t> Connection::read_with(auto take, Patience patience, std::error_code& error) {
  const Turn turn(*this, receiver_, error);
  if (!error) error = interruption(patience);
  while (!error && (has_buffered_input() || receive(patience, error))) {
    const std::size_t count = take();
    if (!error && (count != 0 || input_is_over_)) return count;
  }
  return std::nullopt;
}

std::optional<std::size_t> Connection::read(mutable_bytes buffer, Patience patience, std::error_code& error) {
  if (buffer.empty()) {
    error = std::make_error_code(std::errc::invalid_argument);
    return std::nullopt;
  }
  return read_with([&] { return decrypt(buffer, error); }, patience, error);
}

std::optional<borrowed_buffer> Connection::read_borrowed(Patience patience, std::error_code& error) {
  borrowed_buffer result;
  const auto take = [&] {
    borrowed_buffer buffer = borrowed_buffer::borrow();
    buffer.resize(decrypt(buffer, error));
    if (buffer) result = std::move(buffer);
    return result.size();
  };
  if (!read_with(take, patience, error)) return std::nullopt;
  return result;
}

bool Connection::receive(Patience patience, std::error_code& error) {
  received_ = {};
  auto arrived = patience == Patience::wait ? socket_.read_borrowed(error) : socket_.try_read_borrowed(error);
  if (error || !arrived) return false;
  received_ = std::move(*arrived);
  unread_ = received_.text();
  if (unread_.empty()) error = truncation_error();
  return !error;
}

std::size_t Connection::decrypt(mutable_bytes buffer, std::error_code& error) {
  std::unique_lock lock(mutex_);
  const std::size_t backlog = engine_.output().size();
  const std::size_t count = engine_.decrypt(unread_, buffer);
  const bool provoked = engine_.output().size() > backlog;
  if (engine_.output().size() > largest_backlog) engine_.fail(std::make_error_code(std::errc::no_buffer_space));
  has_plaintext_ = engine_.has_plaintext();
  input_is_over_ = engine_.peer_has_finished() || engine_.failure();
  expects_ticket_ = expects_ticket_ && count == 0 && !input_is_over_;
  // What came before a failure is authentic, and is delivered first.
  if (count == 0 && !engine_.peer_has_finished()) error = engine_.failure();
  lock.unlock();

  if (unread_.empty()) received_ = {};
  if (provoked) try_send_alert();
  return count;
}

void Connection::try_send_alert() {
  std::unique_lock lock(mutex_);
  if (sender_ != Holder::nobody || closed_) return;
  // Behind earlier output it stays in the engine, where it counts towards the backlog.
  if (sealed_.empty()) collect_output();
  sender_ = Holder::alert;
  lock.unlock();
  std::error_code next_write_will_tell;
  send(Patience::dont_wait, next_write_will_tell);
  lock.lock();
  sender_ = Holder::nobody;
}

std::error_code Connection::write(const_bytes data) {
  std::error_code error;
  {
    const Turn turn(*this, sender_, error);
    if (error) return error;
    const std::size_t whole = data.size();
    do {
      data.remove_prefix(seal_and_send(data, Patience::wait, error));
    } while (!error && !data.empty());
    broken_ = broken_ || (error && (data.size() != whole || !unreported_.empty()));
  }
  return error;
}

std::size_t Connection::write_some(const_bytes data, Patience patience, std::error_code& error) {
  const Turn turn(*this, sender_, error);
  return error ? 0 : seal_and_send(data, patience, error);
}

std::size_t Connection::seal_and_send(const_bytes data, Patience patience, std::error_code& error) {
  error = broken_ || notified_ ? std::make_error_code(std::errc::broken_pipe) : interruption(patience);
  if (error || data.empty()) return 0;
  if (!unreported_.empty()) return resume_write(data, patience, error);

  const std::string_view batch = data.text().substr(0, largest_batch);
  {
    const std::lock_guard lock(mutex_);
    engine_.encrypt(batch);
    error = engine_.failure();
    if (error) return 0;
    collect_output();
  }
  if (send(patience, error)) return batch.size();
  unreported_ = batch;
  return 0;
}

std::size_t Connection::resume_write(const_bytes data, Patience patience, std::error_code& error) {
  const std::string_view repeated = data.text().substr(0, unreported_.size());
  if (!unreported_.starts_with(repeated)) error = std::make_error_code(std::errc::invalid_argument);
  if (error || !send(patience, error)) return 0;
  unreported_.erase(0, repeated.size());
  if (unreported_.empty()) release(unreported_);
  return repeated.size();
}

/// Under the mutex, by the holder of the sending turn.
void Connection::collect_output() {
  if (sealed_.empty()) {
    sealed_.swap(engine_.output());
  } else {
    sealed_ += engine_.output();
  }
  release(engine_.output());
}

/// True once all of `sealed_` is with the kernel.
bool Connection::send(Patience patience, std::error_code& error) {
  while (sent_ < sealed_.size()) {
    const std::string_view rest = std::string_view(sealed_).substr(sent_);
    const std::size_t count =
        patience == Patience::wait ? socket_.write_some(rest, error) : socket_.try_write_some(rest, error);
    if (count == 0) return false;
    sent_ += count;
  }
  release(sealed_);
  sent_ = 0;
  return true;
}

/// Under the mutex, by the holder of the sending turn. A stream that lacks part of a write must not end cleanly.
std::error_code Connection::seal_close_notify() {
  if (broken_ || !unreported_.empty()) return std::make_error_code(std::errc::broken_pipe);
  if (!std::exchange(notified_, true)) engine_.write_close_notify();
  collect_output();
  return engine_.failure();
}

std::error_code Connection::shutdown_write() {
  std::error_code error;
  {
    const Turn turn(*this, sender_, error);
    if (!error) {
      const std::lock_guard lock(mutex_);
      error = seal_close_notify();
    }
    // Unlike a socket's, this call may wait; but where there is room it works in a cancelled fiber too.
    if (!error && !send(Patience::dont_wait, error) && !error) send(Patience::wait, error);
  }
  return error;
}

void Connection::close(Parting parting) noexcept {
  if (parting == Parting::reset) {
    mark_closed();
    return socket_.abort();
  }
  try {
    std::unique_lock lock(mutex_);
    if (std::exchange(closed_, true)) return;
    // From here on nobody else gets a turn.
    const bool notifying = parting == Parting::notify && sender_ == Holder::nobody && !seal_close_notify();
    const bool draining = expects_ticket_ && receiver_ == Holder::nobody;
    lock.unlock();

    std::error_code error;
    const bool sent = notifying && send(Patience::dont_wait, error);
    if (notifying && !error && (!sent || draining)) return linger(draining);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Out of memory or fibers: the peer sees a truncation.
  }
  socket_.close();
}

/// Leaves the socket to a fiber that sends the rest. With `draining` it then reads until the server closes, because a
/// ticket that arrives at a closed socket causes a reset, which discards what the kernel has not yet sent.
void Connection::linger(bool draining) {
  // A reader may be waiting, and this wakes it.
  if (!draining) ::shutdown(socket_.native_handle(), SHUT_RD);
  go([self = shared_from_this(), draining] {
    with_timeout(longest_linger, [&] {
      std::error_code error;
      if (!self->send(Patience::wait, error) || !draining) return;
      self->socket_.shutdown_write(error);
      std::size_t drained = 0;
      while (const borrowed_buffer unwanted = self->socket_.read_borrowed(error)) {
        drained += unwanted.size();
        if (drained > largest_batch) break;
      }
    });
    self->socket_.close();
  });
}

void Connection::mark_closed() noexcept {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

bool Connection::is_open() noexcept {
  const std::lock_guard lock(mutex_);
  return !closed_;
}

}  // namespace ramie::tls
