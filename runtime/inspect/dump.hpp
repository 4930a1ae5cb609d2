// Fibers and stacks as text. None of it is for fibers, whose stacks may be too small: see aside.hpp.
#pragma once

#include <string>

#include "runtime/inspect/census.hpp"
#include "runtime/inspect/symbols.hpp"

namespace ramie::inspect {

/// Indented lines: the frames, and where the fiber was started.
std::string describe_stack(Symbols& symbols, const Sighting& fiber);

/// Every fiber, with equal ones grouped.
std::string describe_fibers();

/// Such as "350ms" or "12.5s".
std::string describe_duration(detail::Duration time);

}  // namespace ramie::inspect
