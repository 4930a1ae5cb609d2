// The stack-bound halves of with_timeout, with_deadline and shield.
#pragma once

#include <memory>
#include <ramie/detail/instant.hpp>
#include <ramie/detail/list.hpp>
#include <ramie/detail/wait.hpp>

namespace ramie::detail {

class SharedDeadline;

/// One deadline in force on one fiber. They chain from the innermost outwards.
struct DeadlineLink {
  Instant fixed = never;
  std::shared_ptr<SharedDeadline> shared = {};
  Fiber* fiber = nullptr;
  DeadlineLink* outer = nullptr;
  Link<DeadlineLink> watchers = {};
};

class DeadlineScope {
 public:
  explicit DeadlineScope(Instant time);
  explicit DeadlineScope(std::shared_ptr<SharedDeadline> shared);
  DeadlineScope(const DeadlineScope&) = delete;
  DeadlineScope& operator=(const DeadlineScope&) = delete;
  ~DeadlineScope();

  /// Whether this deadline has passed and no outer one has.
  [[nodiscard]] bool alone_has_passed() const noexcept;

 private:
  DeadlineLink link_;
};

class ShieldScope {
 public:
  ShieldScope() noexcept;
  ShieldScope(const ShieldScope&) = delete;
  ShieldScope& operator=(const ShieldScope&) = delete;
  ~ShieldScope();

 private:
  DeadlineLink* hidden_ = nullptr;
  bool was_shielded_ = false;
};

}  // namespace ramie::detail
