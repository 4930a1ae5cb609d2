#include "runtime/os/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <string_view>
#include <thread>

#include "runtime/os/unique_fd.hpp"

namespace ramie::os {

std::error_code last_error() noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);  // Keeps the optimiser from taking this for a pure function.
  return {errno, std::system_category()};
}

std::size_t page_size() noexcept { return static_cast<std::size_t>(getpagesize()); }

std::string read_text(const std::filesystem::path& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; file && (size = read(file.get(), chunk.data(), chunk.size())) > 0;) {
    text.append(chunk.data(), static_cast<std::size_t>(size));
  }
  return text;
}

void enable_process_wide_fence() noexcept { syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0); }

void process_wide_fence() noexcept {
  if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) return;
  // Some sandboxes refuse the call. A store buffer drains thousands of times faster than this.
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

detail::Duration cpu_time(clockid_t clock) noexcept {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool is_blocked(pid_t thread) noexcept {
  std::array<char, 64> text{};
  fmt::format_to_n(text.data(), text.size() - 1, "/proc/self/task/{}/stat", thread);
  const UniqueFd file(open(text.data(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = file ? read(file.get(), text.data(), text.size()) : 0;
  if (size <= 0) return false;
  // The line starts "pid (name) S", and the name may hold parentheses.
  const std::string_view line(text.data(), static_cast<std::size_t>(size));
  const std::string_view rest = line.substr(line.rfind(')') + 1);
  return rest.starts_with(" S") || rest.starts_with(" D");
}

std::optional<std::size_t> count_threads() {
  std::error_code error;
  std::size_t count = 0;
  for (std::filesystem::directory_iterator task("/proc/self/task", error), end; task != end; task.increment(error)) {
    if (!read_text(task->path() / "comm").starts_with("iou-")) ++count;
  }
  return error ? std::nullopt : std::optional(count);
}

}  // namespace ramie::os
