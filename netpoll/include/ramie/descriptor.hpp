#pragma once

#include <cstddef>
#include <cstdint>
#include <ramie/bytes.hpp>
#include <system_error>

namespace ramie {

enum class interest : std::uint8_t { read, write, either };

/// A view of a descriptor that belongs to somebody else: a C library's socket, a pipe, a pidfd, standard input. It
/// neither closes it nor changes its flags, and keeps nothing between calls, so the owner may close it at any other
/// time. It is a readable_stream and a writable_stream. Any number of fibers may wait on one descriptor.
///
/// Failures throw std::system_error or go to the std::error_code. Waits obey cancellation and deadlines.
class descriptor {
 public:
  explicit descriptor(int fd) noexcept : fd_(fd) {}

  /// Returns once poll(2) would report it ready, hung up or failed. A regular file always is ready.
  void wait(interest wanted) const;
  void wait(interest wanted, std::error_code& error) const;

  /// Returns 0 at the end, so an empty buffer is an error.
  std::size_t read_some(mutable_bytes buffer) const;
  std::size_t read_some(mutable_bytes buffer, std::error_code& error) const;

  /// A pipe without a reader gives errc::broken_pipe, and no SIGPIPE.
  void write(const_bytes data) const;
  void write(const_bytes data, std::error_code& error) const;
  std::size_t write_some(const_bytes data) const;
  std::size_t write_some(const_bytes data, std::error_code& error) const;

  [[nodiscard]] int native_handle() const noexcept { return fd_; }

 private:
  int fd_;
};

}  // namespace ramie
