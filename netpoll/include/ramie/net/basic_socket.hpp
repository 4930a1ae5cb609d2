#pragma once

#include <ramie/detail/poll_handle.hpp>
#include <ramie/net/options.hpp>
#include <system_error>
#include <utility>

namespace ramie::net {

/// What every socket can do. Move-only; closes itself.
///
/// Failures throw std::system_error, naming the operation and the address, or go to the std::error_code where one is
/// given. Each call that waits obeys cancellation and deadlines, and an interrupted one has received nothing.
class basic_socket {
 public:
  /// A closed socket.
  basic_socket() = default;
  explicit basic_socket(detail::PollHandle handle) noexcept : handle_(std::move(handle)) {}

  /// As in `set_options({.keep_alive = keep_alive{}})`.
  void set_options(const socket_options& options);
  void set_options(const socket_options& options, std::error_code& error);

  /// From any fiber or thread, any number of times. Those waiting get errc::bad_file_descriptor.
  void close() noexcept;

  [[nodiscard]] bool is_open() const noexcept;
  /// The descriptor, which stays this object's; -1 once it is closed.
  [[nodiscard]] int native_handle() const noexcept;

  /// For ramie's own layers.
  [[nodiscard]] netpoll::PollDesc& poll_desc() const noexcept;

 private:
  detail::PollHandle handle_;
};

}  // namespace ramie::net
