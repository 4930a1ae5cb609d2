// Tells ASan, TSan and Valgrind about stacks and switches. In other builds all of it compiles to nothing.
#pragma once

#include <cstddef>
#include <span>

#ifdef __has_feature
#define RAMIE_HAS_FEATURE(name) __has_feature(name)
#else
#define RAMIE_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || RAMIE_HAS_FEATURE(address_sanitizer)
#define RAMIE_ASAN
#include <sanitizer/asan_interface.h>
#elif defined(__SANITIZE_THREAD__) || RAMIE_HAS_FEATURE(thread_sanitizer)
#define RAMIE_TSAN
#include <sanitizer/tsan_interface.h>
#elif __has_include(<valgrind/valgrind.h>)
#define RAMIE_VALGRIND
#include <valgrind/valgrind.h>
#endif

namespace ramie::sched {

#ifdef RAMIE_TSAN
/// TSan holds a signal back until the thread calls into it.
inline constexpr bool signals_reach_loops = false;

// What one fiber did before it sent happens before what another does once it has received. TSan learns that from the C
// library's calls, which the poller goes around.
inline char all_sockets = 0;
inline void note_send() noexcept { __tsan_release(&all_sockets); }
inline void note_receive() noexcept { __tsan_acquire(&all_sockets); }
#else
inline constexpr bool signals_reach_loops = true;
inline void note_send() noexcept {}
inline void note_receive() noexcept {}
#endif

/// What the tools know of one stack.
class SanitizerState {
 public:
#if defined(RAMIE_ASAN)
  void describe_thread(std::span<std::byte> stack) noexcept { stack_ = stack; }
  void create(std::span<std::byte> stack) noexcept { stack_ = stack; }

  void destroy() noexcept {
    // ASan frees a fake stack only when its fiber leaves for good, so pretend to be that fiber for a moment.
    void* own_fake_stack = nullptr;
    const void* own_stack = nullptr;
    std::size_t own_size = 0;
    __sanitizer_start_switch_fiber(&own_fake_stack, stack_.data(), stack_.size());
    __sanitizer_finish_switch_fiber(fake_stack_, &own_stack, &own_size);
    __sanitizer_start_switch_fiber(nullptr, own_stack, own_size);
    __sanitizer_finish_switch_fiber(own_fake_stack, nullptr, nullptr);
    __asan_unpoison_memory_region(stack_.data(), stack_.size());
  }

  void leave_for(const SanitizerState& next) noexcept {
    __sanitizer_start_switch_fiber(&fake_stack_, next.stack_.data(), next.stack_.size());
  }
  void arrive() noexcept { __sanitizer_finish_switch_fiber(fake_stack_, nullptr, nullptr); }

 private:
  std::span<std::byte> stack_;
  void* fake_stack_ = nullptr;

#elif defined(RAMIE_TSAN)
  void describe_thread(std::span<std::byte> /*stack*/) noexcept { fiber_ = __tsan_get_current_fiber(); }
  void create(std::span<std::byte> /*stack*/) noexcept { fiber_ = __tsan_create_fiber(0); }
  void destroy() noexcept { __tsan_destroy_fiber(fiber_); }
  // Inlined, or its entry would be recorded on one fiber's shadow stack and its exit on another's.
  [[gnu::always_inline]] void leave_for(const SanitizerState& next) noexcept { __tsan_switch_to_fiber(next.fiber_, 0); }
  void arrive() noexcept {}

 private:
  void* fiber_ = nullptr;

#else
  void describe_thread(std::span<std::byte> /*stack*/) noexcept {}
  void leave_for(const SanitizerState& /*next*/) noexcept {}
  void arrive() noexcept {}

#ifdef RAMIE_VALGRIND
  // NOLINTBEGIN: the macros expand to C.
  void create(std::span<std::byte> stack) noexcept { id_ = VALGRIND_STACK_REGISTER(stack.data(), &stack.back()); }
  void destroy() noexcept { VALGRIND_STACK_DEREGISTER(id_); }
  // NOLINTEND

 private:
  unsigned id_ = 0;
#else
  void create(std::span<std::byte> /*stack*/) noexcept {}
  void destroy() noexcept {}
#endif
#endif
};

}  // namespace ramie::sched
