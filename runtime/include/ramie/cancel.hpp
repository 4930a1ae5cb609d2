// Deadlines and cancellation. Both belong to the fiber and need no token: its waits throw ramie::cancelled or
// ramie::deadline_exceeded, and go on doing so for the rest of the scope.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <ramie/detail/deadline_scope.hpp>
#include <ramie/errors.hpp>
#include <type_traits>
#include <utility>
#include <variant>

namespace ramie {

/// Runs `f` in this fiber, with its waits limited to `timeout` from now. Returns its result, even a late one. Nests.
template <class Rep, class Period, class F>
decltype(auto) with_timeout(std::chrono::duration<Rep, Period> timeout, F&& f) {
  const detail::DeadlineScope scope(detail::after(timeout));
  return std::forward<F>(f)();
}

/// As with_timeout, but this deadline, and no other, gives an empty optional in place of the exception. A function that
/// returns nothing gives std::optional<std::monostate>.
template <class Rep, class Period, class F>
auto try_with_timeout(std::chrono::duration<Rep, Period> timeout, F&& f) {
  using Returned = std::remove_cvref_t<std::invoke_result_t<F>>;
  using Result = std::optional<std::conditional_t<std::is_void_v<Returned>, std::monostate, Returned>>;
  const detail::DeadlineScope scope(detail::after(timeout));
  try {
    if constexpr (std::is_void_v<Returned>) {
      std::forward<F>(f)();
      return Result(std::in_place);
    } else {
      return Result(std::in_place, std::forward<F>(f)());
    }
  } catch (const deadline_exceeded&) {
    if (!scope.alone_has_passed()) throw;
    return Result();
  }
}

/// A deadline that moves and that fibers share, such as one idle timeout over both directions of a connection. Copies
/// are the same deadline. Callable from any thread.
class deadline {
 public:
  template <class Rep, class Period>
  explicit deadline(std::chrono::duration<Rep, Period> from_now) : shared_(create(detail::after(from_now))) {}
  template <class Clock, class Duration>
  explicit deadline(std::chrono::time_point<Clock, Duration> time) : shared_(create(detail::to_instant(time))) {}

  /// Moves it, either way. A scope whose waits have already failed stays expired.
  template <class Rep, class Period>
  void reset(std::chrono::duration<Rep, Period> from_now) const noexcept {
    move_to(detail::after(from_now));
  }
  template <class Clock, class Duration>
  void reset(std::chrono::time_point<Clock, Duration> time) const noexcept {
    move_to(detail::to_instant(time));
  }

  [[nodiscard]] std::chrono::steady_clock::time_point expiry() const noexcept;

 private:
  template <class F>
  friend decltype(auto) with_deadline(const deadline& limit, F&& f);

  static std::shared_ptr<detail::SharedDeadline> create(detail::Instant time);
  void move_to(detail::Instant time) const noexcept;

  std::shared_ptr<detail::SharedDeadline> shared_;
};

/// Runs `f` in this fiber, with its waits limited by `limit`, wherever that moves.
template <class F>
decltype(auto) with_deadline(const deadline& limit, F&& f) {
  const detail::DeadlineScope scope(limit.shared_);
  return std::forward<F>(f)();
}

template <class Clock, class Duration, class F>
decltype(auto) with_deadline(std::chrono::time_point<Clock, Duration> limit, F&& f) {
  const detail::DeadlineScope scope(detail::to_instant(limit));
  return std::forward<F>(f)();
}

/// Runs `f` out of reach of outer cancellation and deadlines, for clean-up. So are the tasks that it starts.
template <class F>
decltype(auto) shield(F&& f) {
  const detail::ShieldScope scope;
  return std::forward<F>(f)();
}

namespace this_fiber {

/// Whether this fiber's waits would throw ramie::cancelled.
[[nodiscard]] bool is_cancelled() noexcept;
/// The nearest deadline in force.
[[nodiscard]] std::optional<std::chrono::steady_clock::time_point> deadline() noexcept;
/// Throws as a wait would: for a long computation that should stop when asked.
void throw_if_interrupted();

}  // namespace this_fiber

}  // namespace ramie
