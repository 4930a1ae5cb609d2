// Giving up a wait when a std::stop_token fires.
#pragma once

#include <chrono>
#include <ramie/cancel.hpp>
#include <stop_token>
#include <utility>

namespace ramie {

/// As try_with_timeout, with the moment that `stop` fires as the deadline: runs `f` in this fiber, and gives its
/// result, even a late one, or an empty optional if the stop ended one of its waits.
///
/// A graceful stop puts it around the wait for the next piece of work, and not around the work.
template <class F>
auto try_until(const std::stop_token& stop, F&& f) {
  constexpr auto for_ever = std::chrono::steady_clock::duration::max();
  const deadline limit(for_ever);
  const std::stop_callback expire(stop, [&limit] { limit.reset(std::chrono::seconds(0)); });
  const auto run = [&] { return try_with_timeout(for_ever, std::forward<F>(f)); };
  try {
    return with_deadline(limit, run);
  } catch (const deadline_exceeded&) {
    if (!stop.stop_requested()) throw;
  }
  this_fiber::throw_if_interrupted();  // An outer deadline is not for this call to swallow.
  return decltype(run())();
}

}  // namespace ramie
