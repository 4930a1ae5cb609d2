// What is behind an fs::file, and how a call that may wait for the disk gets off the P.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <ramie/detail/blocking_job.hpp>
#include <ramie/fs.hpp>
#include <string>

#include "netpoll/poller/transfer.hpp"
#include "runtime/os/unique_fd.hpp"

namespace ramie::fs {

using netpoll::IoResult;

/// Makes `call`, which returns an IoResult, on a thread of the blocking pool.
template <class Call>
IoResult off_processor(Call&& call) {
  IoResult result;
  const detail::Wake wake = detail::run_blocking([&] { result = IoResult::uninterrupted(call); });
  return wake == detail::Wake::ready ? result : IoResult{.error = detail::to_error_code(wake)};
}

class OpenFile {
 public:
  /// The offset that stands for the file's position.
  static constexpr off_t position = -1;

  static file wrap(os::UniqueFd fd, std::string path, mode how, const status& found);
  /// A closed file has a stand-in, on which every system call fails with EBADF.
  static const OpenFile& of(const file& handle) noexcept;

  [[nodiscard]] int fd() const noexcept { return fd_.get(); }
  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  [[nodiscard]] const status& stat_at_open() const noexcept { return stat_at_open_; }
  [[nodiscard]] bool appends() const noexcept { return mode_ == mode::append; }

  /// Reads what is in memory, or else would_block().
  [[nodiscard]] IoResult read_cached(off_t offset, mutable_bytes buffer) const noexcept;
  /// Reads some, from the disk if need be.
  [[nodiscard]] IoResult read(off_t offset, mutable_bytes buffer) const;
  /// Writes until all is done or it fails.
  [[nodiscard]] IoResult write(off_t offset, const_bytes data) const;

 private:
  /// How to read without waiting for a disk.
  enum class Shortcut : std::uint8_t { nowait_flag, plain_read, none };

  os::UniqueFd fd_;
  std::string path_ = "a closed file";
  status stat_at_open_;
  mode mode_ = mode::read;
  mutable detail::Atomic<Shortcut> shortcut_{Shortcut::nowait_flag};
};

status to_status(const struct stat& raw) noexcept;

/// Throws `error`, if it is one, as having come from `operation`, such as "read", on this path.
void check(std::error_code error, std::string_view operation, std::string_view path);

}  // namespace ramie::fs
