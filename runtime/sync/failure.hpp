// What tasks and task groups make of an exception that ends a child.
#pragma once

#include <exception>

namespace ramie::detail {

/// Whether it is ramie::cancelled or ramie::deadline_exceeded.
bool is_interruption(const std::exception_ptr& error) noexcept;

void log_uncollected(const std::exception_ptr& error) noexcept;

}  // namespace ramie::detail
