#pragma once

#include <optional>
#include <ramie/detail/instant.hpp>

namespace ramie::inspect {

/// What RAMIE_DEBUG asks for.
struct Switches {
  std::optional<detail::Duration> schedtrace;
  bool scheddetail = false;
  bool scheddump = false;
  std::optional<detail::Duration> stall;
};

/// Throws, naming the variable, if it makes no sense.
Switches read_switches();

}  // namespace ramie::inspect
