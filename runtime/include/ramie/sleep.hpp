#pragma once

#include <chrono>
#include <ramie/detail/instant.hpp>

namespace ramie {

namespace detail {
void sleep_until(Instant time);
bool clock_is_virtual() noexcept;
}  // namespace detail

/// Parks this fiber for at least `duration`. Throws if it is cancelled or a deadline passes first.
template <class Rep, class Period>
void sleep_for(std::chrono::duration<Rep, Period> duration) {
  detail::sleep_until(detail::after(duration));
}

/// Parks this fiber until `time` on its own clock, even if that clock is set back meanwhile.
template <class Clock, class Duration>
void sleep_until(std::chrono::time_point<Clock, Duration> time) {
  if constexpr (Clock::is_steady) {
    detail::sleep_until(detail::to_instant(time));
  } else {
    do {
      detail::sleep_until(detail::to_instant(time));
    } while (Clock::now() < time && !detail::clock_is_virtual());
  }
}

/// The time on the clock that sleeps and deadlines use: std::chrono::steady_clock, or the virtual one in a simulation.
inline std::chrono::steady_clock::time_point now() noexcept { return detail::now(); }

}  // namespace ramie
