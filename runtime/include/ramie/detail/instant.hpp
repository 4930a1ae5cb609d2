// Any std::chrono duration or time point as the runtime keeps it. Conversions round up and saturate, so a wait is never
// early and `hours::max()` means for ever.
#pragma once

#include <chrono>
#include <type_traits>

namespace ramie::detail {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = Clock::duration;

inline constexpr Instant never = Instant::max();

/// The runtime's clock: steady_clock, or the virtual one in a simulation.
Instant now() noexcept;

template <class Rep, class Period>
constexpr Duration to_duration(std::chrono::duration<Rep, Period> duration) noexcept {
  constexpr std::chrono::duration<double, Period> two_centuries = std::chrono::duration<double>(6.3e9);
  const auto count = static_cast<double>(duration.count());
  if (!(count > 0)) return Duration::zero();
  return count < two_centuries.count() ? std::chrono::ceil<Duration>(duration) : Duration::max();
}

template <class Rep, class Period>
Instant after(std::chrono::duration<Rep, Period> duration) noexcept {
  const Duration wait = to_duration(duration);
  return wait == Duration::max() ? never : now() + wait;
}

/// after(), give or take a few milliseconds if `duration` is a second or more, for a fifth of the cost.
Instant after_about(Duration duration) noexcept;

template <class AnyClock, class AnyDuration>
Instant to_instant(std::chrono::time_point<AnyClock, AnyDuration> time) noexcept {
  if constexpr (std::is_same_v<AnyClock, Clock>) {
    return Instant(to_duration(time.time_since_epoch()));
  } else {
    const Duration since_epoch = to_duration(time.time_since_epoch());
    if (since_epoch == Duration::max()) return never;
    return after(since_epoch - AnyClock::now().time_since_epoch());
  }
}

}  // namespace ramie::detail
