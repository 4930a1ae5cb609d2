#include <cxxabi.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <ramie/detail/report.hpp>
#include <typeinfo>

#include "runtime/os/process.hpp"

namespace ramie::detail {

std::string demangle(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr),
                                                         &std::free);
  return name ? name.get() : symbol;
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code < 0x20 || code == 0x7f) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      result += c;
    }
  }
  return result;
}

void write_to_stderr(std::string_view text) noexcept { static_cast<void>(os::write_all(STDERR_FILENO, text)); }

void log(std::string_view message) noexcept {
  try {
    write_to_stderr("ramie: " + printable(message) + '\n');
  } catch (const std::bad_alloc&) {
    write_to_stderr("ramie: out of memory for a log line\n");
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
