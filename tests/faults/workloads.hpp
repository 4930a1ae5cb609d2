// What runs while system calls fail. Each workload checks its own results, and throws std::logic_error at a wrong one.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace ramie::test {

struct Workload {
  std::string_view name;
  std::size_t processors;
  void (*body)();  ///< Runs as the main fiber.
};

/// The first does next to nothing, for faults in the start and the end of `run`.
std::span<const Workload> workloads();

}  // namespace ramie::test
