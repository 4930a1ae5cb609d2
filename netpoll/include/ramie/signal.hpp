// Signals as something to wait for.
#pragma once

#include <csignal>
#include <initializer_list>
#include <optional>
#include <ramie/detail/selection.hpp>
#include <ramie/stop.hpp>
#include <stop_token>
#include <utility>

namespace ramie {

namespace detail {
class SignalRelay;
class SignalArm;
}  // namespace detail

/// Catches some signals while it lives, whichever thread they hit: no thread needs a mask. The last set to let go of a
/// signal puts back what the program did with it before. It may be made before the runtime, and used from any thread.
///
/// Every set that names a signal is told of it. As in the kernel, repeats of one that has not been taken count once.
class signal_set {
 public:
  /// As in `signal_set stop{SIGINT, SIGTERM}`. Throws std::system_error for a number that is no signal, cannot be
  /// caught, reports a fault, or is SIGURG, which the scheduler uses.
  signal_set(std::initializer_list<int> signals);
  signal_set(const signal_set&) = delete;
  signal_set& operator=(const signal_set&) = delete;
  ~signal_set();

  /// Waits for a signal and takes it, the lowest number first. If interrupted, it has taken none.
  int wait();
  /// Does not wait.
  [[nodiscard]] std::optional<int> try_wait() noexcept;

  /// Fires at the first signal, taken or not: for net::serve_options::stop.
  [[nodiscard]] std::stop_token stop_token() const noexcept { return stop_.get_token(); }

 private:
  friend class detail::SignalRelay;
  friend class detail::SignalArm;

  std::optional<int> take() noexcept;

  sigset_t wanted_{};
  sigset_t pending_{};
  detail::SpinLock lock_;
  detail::WaitQueue waiters_;
  std::stop_source stop_;
};

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): it is final.
class detail::SignalArm final : public Arm {
 public:
  explicit SignalArm(signal_set& set) noexcept : Arm(set.lock_, set.waiters_), set_(&set) {}

  void enlist(Selection& selection) noexcept { selection.add(*this, waiter_); }
  bool attempt(Wakeups& /*wakeups*/) override { return (taken_ = set_->take().value_or(0)) != 0; }

  template <class Handler>
  decltype(auto) deliver(Handler& handler, Arm* /*winner*/) const {
    return handler(taken_);
  }

 private:
  signal_set* set_;
  Waiter waiter_;
  int taken_ = 0;
};

/// A case of select(): takes a signal, and calls `handler(int)` with its number.
template <class Handler>
auto on_signal(signal_set& source, Handler handler) {
  return detail::Case(detail::SignalArm(source), std::move(handler));
}

}  // namespace ramie
