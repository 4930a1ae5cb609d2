#include <array>
#include <ramie/detail/alarm.hpp>
#include <utility>

namespace ramie::detail {

bool Alarm::set(Instant due, Duration period) noexcept {
  WakeGuard held(lock_);
  // Waiters parked for an earlier time find out by themselves, so pushing a timer back wakes nobody.
  if (due < due_) waiters_.choose_all(held, Verdict::retry);
  period_ = period;
  return std::exchange(due_, due) != never;
}

bool Alarm::take() noexcept {
  if (due_ == never) return false;
  const Instant time = now();
  if (time < due_) return false;
  due_ = period_ == Duration::zero() ? never : time + period_ - (time - due_) % period_;
  return true;
}

bool Alarm::try_take() noexcept {
  const SpinGuard held(lock_);
  return take();
}

void Alarm::wait() {
  std::array<Arm*, Selection::slots_per_arm> scratch{};
  Selection selection(scratch);
  Tick arm(*this);
  arm.enlist(selection);
  selection.run(WaitReason::sleep, "timer wait");
}

}  // namespace ramie::detail
