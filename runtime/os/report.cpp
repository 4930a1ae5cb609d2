#include <cxxabi.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <iterator>
#include <memory>
#include <ramie/detail/report.hpp>
#include <typeinfo>

#include "runtime/os/process.hpp"

namespace ramie::detail {
namespace {

template <class Text>
void append_printable(Text& result, std::string_view text) {
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code < 0x20 || code == 0x7f) {
      fmt::format_to(std::back_inserter(result), "\\x{:02x}", code);
    } else {
      result.push_back(c);
    }
  }
}

void log_pieces(std::string_view first, std::string_view second) noexcept {
  try {
    fmt::memory_buffer line;  // It allocates only for a line of more than 500 bytes.
    for (const std::string_view piece : {std::string_view("ramie: "), first, second}) append_printable(line, piece);
    line.push_back('\n');
    write_to_stderr({line.data(), line.size()});
  } catch (const std::bad_alloc&) {
    write_to_stderr("ramie: out of memory for a log line\n");
  }
}

}  // namespace

std::string demangle(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr),
                                                         &std::free);
  return name ? name.get() : symbol;
}

std::string printable(std::string_view text) {
  std::string result;
  append_printable(result, text);
  return result;
}

void write_to_stderr(std::string_view text) noexcept { static_cast<void>(os::write_all(STDERR_FILENO, text)); }

void log(std::string_view message) noexcept { log_pieces(message, ""); }

void log_exception(std::string_view opening, const std::exception_ptr& error) noexcept {
  try {
    log_pieces(opening, describe(error));
  } catch (const std::bad_alloc&) {
    log_pieces(opening, "an exception that there is no memory to describe");
  }
}

void fatal(std::string_view message) noexcept {
  log(message);
  std::abort();
}

std::string describe(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    return fmt::format("{}: {}", demangle(typeid(exception).name()), exception.what());
  } catch (...) {
    return demangle(abi::__cxa_current_exception_type()->name());
  }
}

}  // namespace ramie::detail
