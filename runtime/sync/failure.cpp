#include "runtime/sync/failure.hpp"

#include <ramie/detail/report.hpp>
#include <ramie/errors.hpp>

namespace ramie::detail {

bool is_interruption(const std::exception_ptr& error) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const cancelled&) {
    return true;
  } catch (const deadline_exceeded&) {
    return true;
  } catch (...) {
    return false;
  }
}

void log_uncollected(const std::exception_ptr& error) noexcept {
  log_exception("nobody collected the failure of a task: ", error);
}

}  // namespace ramie::detail
