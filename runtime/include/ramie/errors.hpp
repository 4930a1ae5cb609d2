#pragma once

#include <string>
#include <system_error>

namespace ramie {

/// Thrown by a wait in a cancelled fiber. Its code equals std::errc::operation_canceled.
class cancelled : public std::system_error {
 public:
  explicit cancelled(const std::string& operation = "ramie");
};

/// Thrown by a wait past a deadline in force. Its code equals std::errc::timed_out.
class deadline_exceeded : public std::system_error {
 public:
  explicit deadline_exceeded(const std::string& operation = "ramie");
};

}  // namespace ramie
