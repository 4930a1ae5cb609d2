#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/inspect/backtrace.hpp"

namespace ramie::inspect {

struct Place {
  std::string function;  // Demangled; the address if there is no symbol.
  std::string file;      // Without debug information it is the object file, and the line is 0.
  std::uint32_t line = 0;

  /// `function` without its parameters.
  [[nodiscard]] std::string_view short_name() const noexcept;
  /// Whether it is a frame of ramie's or the standard library's plumbing, which tells a reader nothing.
  [[nodiscard]] bool is_plumbing() const noexcept;
};

/// Turns addresses into places, each once. It needs more stack than a fiber may have.
class Symbols {
 public:
  /// Never empty. There are several where calls were inlined, the innermost first.
  const std::vector<Place>& at(Address address);

 private:
  std::unordered_map<Address, std::vector<Place>> known_;
};

}  // namespace ramie::inspect
