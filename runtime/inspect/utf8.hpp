#pragma once

#include <string>
#include <string_view>

namespace ramie::inspect {

/// `text` with U+FFFD for each byte that is no part of a valid sequence. JSON and protobuf readers refuse those.
std::string valid_utf8(std::string_view text);

}  // namespace ramie::inspect
