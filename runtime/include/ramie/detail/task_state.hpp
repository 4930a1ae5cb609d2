// What a task's handle shares with its fiber. The handle owns it, and lets go only after the fiber has ended.
#pragma once

#include <exception>
#include <optional>
#include <ramie/detail/cancel_scope.hpp>
#include <ramie/detail/outcome.hpp>
#include <ramie/detail/selection.hpp>
#include <ramie/detail/wait_queue.hpp>
#include <utility>

namespace ramie::detail {

class TaskCore : public CancelScope {
 public:
  TaskCore() noexcept { attach(in_force()); }

  void fiber_ended() noexcept final;
  [[nodiscard]] bool has_ended() noexcept;

  /// Waits for the end and claims the outcome. Throws if it is interrupted or the outcome was claimed before.
  void join();
  /// The same after the end, so never interrupted.
  void claim();

  /// Unless the outcome was claimed: cancels, waits for the end, and logs `error` if it is a failure by then.
  void abandon(const std::exception_ptr& error) noexcept;

 protected:
  /// Called on the fiber while it handles what its function has thrown.
  void note_exception() noexcept;

 private:
  friend class TaskEndArm;

  void mark_claimed();

  SpinLock state_lock_;
  bool ended_ = false;
  bool claimed_ = false;
  bool interrupted_ = false;
  WaitQueue joiners_;
};

template <class T>
class TaskState final : public TaskCore {
 public:
  template <class F>
  void run(F&& f) noexcept {
    outcome().capture(std::forward<F>(f), [this] { note_exception(); });
  }

  Outcome<T>& outcome() noexcept { return *outcome_; }

  /// The scope may outlive the handle, but the result must not: it is destroyed here, by the handle's owner.
  struct Release {
    void operator()(TaskState* state) const noexcept {
      state->abandon(state->outcome().error());
      state->outcome_.reset();
      state->disown();
    }
  };

 private:
  std::optional<Outcome<T>> outcome_{std::in_place};
};

class TaskEndArm : public Arm {
 public:
  explicit TaskEndArm(TaskCore& task) noexcept : Arm(task.state_lock_, task.joiners_), task_(&task) {}

  void enlist(Selection& selection) noexcept { selection.add(*this, waiter_); }
  bool attempt(Wakeups& /*wakeups*/) final { return task_->ended_; }

 protected:
  TaskEndArm(const TaskEndArm&) = default;
  TaskEndArm& operator=(const TaskEndArm&) = default;
  ~TaskEndArm() = default;

  [[nodiscard]] TaskCore& task() const noexcept { return *task_; }

 private:
  TaskCore* task_;
  Waiter waiter_;
};

template <class T>
class JoinArm final : public TaskEndArm {
 public:
  explicit JoinArm(TaskState<T>& state) noexcept : TaskEndArm(state) {}

  template <class Handler>
  decltype(auto) deliver(Handler& handler, Arm* /*winner*/) {
    task().claim();
    Outcome<T>& outcome = static_cast<TaskState<T>&>(task()).outcome();
    if constexpr (std::is_void_v<T>) {
      outcome.take();
      return handler();
    } else {
      return handler(outcome.take());
    }
  }
};

}  // namespace ramie::detail
