#include "tests/faults/heap.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace ramie::test {
namespace {

using Clock = std::chrono::steady_clock;

constinit std::atomic<bool> is_planned{false};
constinit std::atomic<std::ptrdiff_t> successes_left{0};
constinit std::atomic<Clock::duration> planned_length{};
constinit std::atomic<Clock::time_point> end{};

bool fails() noexcept {
  if (!is_planned) return false;
  const std::ptrdiff_t left = successes_left--;
  if (left == 0) end = Clock::now() + planned_length.load();
  if (left > 0 || (left < 0 && Clock::now() >= end.load())) return false;
  errno = ENOMEM;
  return true;
}

}  // namespace

void plan_shortage(std::size_t successes, std::chrono::nanoseconds length) {
  successes_left = static_cast<std::ptrdiff_t>(successes);
  planned_length = length;
  end = Clock::time_point();
  is_planned = true;
}

bool end_shortage() {
  is_planned = false;
  return successes_left < 0;
}

}  // namespace ramie::test

// NOLINTBEGIN: the names are the C library's.
extern "C" {

void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

using ramie::test::fails;

void* malloc(std::size_t size) noexcept { return fails() ? nullptr : __libc_malloc(size); }
void* calloc(std::size_t count, std::size_t size) noexcept { return fails() ? nullptr : __libc_calloc(count, size); }
void* realloc(void* old, std::size_t size) noexcept { return fails() ? nullptr : __libc_realloc(old, size); }
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return fails() ? nullptr : __libc_memalign(alignment, size);
}
}
// NOLINTEND
