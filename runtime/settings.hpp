#pragma once

#include <cstddef>
#include <optional>
#include <ramie/options.hpp>
#include <string_view>

namespace ramie::sched {

/// Checks the options and fills in what the environment decides. Throws, naming the option or the variable.
options resolve(options settings);

/// Throws unless there can be this many Ps. `source` is where the number came from.
void check_processors(std::size_t count, const options& settings, std::string_view source);

/// An environment variable without the blanks around it; nothing if it is unset or blank.
std::optional<std::string_view> environment(const char* name);

/// Throws the error for a setting that makes no sense.
[[noreturn]] void reject(std::string_view setting, std::string_view value, std::string_view expected);

}  // namespace ramie::sched
