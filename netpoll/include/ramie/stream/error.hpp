#pragma once

#include <cstdint>
#include <system_error>
#include <type_traits>

namespace ramie {

enum class stream_errc : std::uint8_t {
  /// A line, field or count is beyond the limit given.
  too_long = 1,
  /// The stream ended in the middle of a line, field or count.
  unexpected_end,
};

std::error_code make_error_code(stream_errc error) noexcept;

}  // namespace ramie

template <>
struct std::is_error_code_enum<ramie::stream_errc> : std::true_type {};
