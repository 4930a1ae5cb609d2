#pragma once

#include <utility>  // Boost 1.74's Asio uses it without including it.
// The rest may come in any order.
#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>
#include <ramie/detail/report.hpp>
#include <ramie/fiber.hpp>
#include <system_error>

namespace ramie::detail {

/// Never destroyed, as a fiber or a static object may use it until the process ends.
template <class Context>
Context& lasting_context() {
  static auto* const context = new Context;
  return *context;
}

}  // namespace ramie::detail

namespace ramie::asio {

/// An Asio executor that runs each handler in a detached fiber of its own, as ramie::go does, and never inline. So a
/// handler may wait, and handlers run in parallel. With no runtime running, a handler is destroyed unrun and that is
/// logged.
///
/// Asio's strand over it keeps thread-local state: a handler in one holds a ramie::thread_guard if it waits.
class executor {
 public:
  /// The first timer or socket that is made on it has Asio start a thread, which lasts until the process ends.
  executor() : executor(detail::lasting_context<boost::asio::execution_context>()) {}
  /// Timers and sockets that are made on it belong to `services`, whose threads drive them.
  explicit executor(boost::asio::execution_context& services) noexcept : services_(&services) {}

  template <class F>
  void execute(F&& handler) const {
    try {
      go(std::forward<F>(handler));
    } catch (const std::system_error& error) {
      // Asio's threads may outlive the runtime, and an exception there would end the process.
      if (error.code() != std::errc::operation_not_permitted) throw;
      detail::log("an Asio handler is dropped, as no runtime is running");
    }
  }

  [[nodiscard]] boost::asio::execution_context& query(boost::asio::execution::context_t) const noexcept {
    return *services_;
  }
  static constexpr boost::asio::execution::blocking_t query(boost::asio::execution::blocking_t) noexcept {
    return boost::asio::execution::blocking_t::never_t();
  }
  [[nodiscard]] executor require(boost::asio::execution::blocking_t::never_t) const noexcept { return *this; }

  friend bool operator==(const executor&, const executor&) noexcept = default;

 private:
  boost::asio::execution_context* services_;
};

}  // namespace ramie::asio
