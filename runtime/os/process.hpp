// What the runtime asks the kernel about its own process and threads.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <ramie/detail/instant.hpp>
#include <string>

namespace ramie::os {

std::size_t page_size() noexcept;

/// The text of a file in /proc or /sys; empty if it cannot be read.
std::string read_text(const std::filesystem::path& path);

/// Readies process_wide_fence().
void enable_process_wide_fence() noexcept;
/// Acts as a full fence in every thread of the process, which lets the hot side of a handshake do without one.
void process_wide_fence() noexcept;

/// The reading of a thread's CPU clock; zero once the thread is gone.
detail::Duration cpu_time(clockid_t clock) noexcept;
/// Whether the thread sleeps in the kernel, as opposed to running or waiting for a CPU. Does not allocate.
bool is_blocked(pid_t thread) noexcept;
/// How many threads the process has, the kernel's io_uring workers aside.
std::optional<std::size_t> count_threads();

}  // namespace ramie::os
