#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace ramie::detail {

/// `text` with its control characters escaped.
std::string printable(std::string_view text);
/// Does not allocate, so a signal handler may call it.
void write_to_stderr(std::string_view text) noexcept;
/// Writes "ramie: " and `message` to standard error as one line. Control characters in it are escaped.
void log(std::string_view message) noexcept;
/// Logs `opening`, and then describe(error) if there is memory for that.
void log_exception(std::string_view opening, const std::exception_ptr& error) noexcept;
/// log(), then abort: for misuse that is found where nothing may throw.
[[noreturn]] void fatal(std::string_view message) noexcept;
/// The C++ name for a linker's symbol or a type_info's name; anything else as it is.
std::string demangle(const char* symbol);
/// The exception's type and what().
std::string describe(const std::exception_ptr& error);

}  // namespace ramie::detail
