#include <cxxabi.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <ramie/detail/report.hpp>
#include <typeinfo>

namespace ramie::detail {
namespace {

std::string type_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                         &std::free);
  return name ? name.get() : type.name();
}

}  // namespace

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

void write_to_stderr(std::string_view text) noexcept {
  while (!text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(STDERR_FILENO, text.data(), text.size()));
    if (written <= 0) return;
    text.remove_prefix(static_cast<std::size_t>(written));
  }
}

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
    return fmt::format("{}: {}", type_name(typeid(exception)), exception.what());
  } catch (...) {
    return type_name(*abi::__cxa_current_exception_type());
  }
}

}  // namespace ramie::detail
