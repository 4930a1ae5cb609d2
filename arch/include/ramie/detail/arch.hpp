// The few instructions that inline code needs and C++ cannot spell.
#pragma once

#include <cstddef>

namespace ramie::detail {

struct Fiber;

// A fiber may resume on another thread, but a compiler assumes that a thread-local's address holds for a whole
// function, and under LTO for its callees too. Volatile assembly is evaluated afresh at each use. The variable itself
// is defined beside the switch, which is what writes it.

#if defined(__x86_64__)

/// The fiber that this thread is running: null on an ordinary thread and on an M's own stack.
inline Fiber* running_fiber() noexcept {
  Fiber* fiber = nullptr;
  asm volatile("movq ramie_running_fiber@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0" : "=r"(fiber));
  return fiber;
}

/// One step of a busy wait.
inline void cpu_pause() noexcept { __builtin_ia32_pause(); }

#elif defined(__aarch64__)

inline Fiber* running_fiber() noexcept {
  Fiber* fiber = nullptr;
  std::byte* thread = nullptr;
  asm volatile(
      "mrs %1, tpidr_el0\n\t"
      "adrp %0, :gottprel:ramie_running_fiber\n\t"
      "ldr %0, [%0, #:gottprel_lo12:ramie_running_fiber]\n\t"
      "ldr %0, [%1, %0]"
      : "=&r"(fiber), "=&r"(thread));
  return fiber;
}

inline void cpu_pause() noexcept { asm volatile("isb" ::: "memory"); }

#else
#error "ramie runs on x86-64 and aarch64"
#endif

inline constexpr std::size_t cache_line = 64;

}  // namespace ramie::detail
