// What runs while system calls or allocations fail. Each workload checks its own results, and throws std::logic_error
// at a wrong one.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace ramie::test {

struct Workload {
  std::string_view name;
  std::size_t processors;
  void (*body)();  ///< Runs as the main fiber.
};

/// The first does next to nothing, for faults in the start and the end of `run`.
std::span<const Workload> workloads();

/// A directory for a workload's file.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  /// For the child that runs it.
  void enter() const;

 private:
  std::string path_ = "/tmp/ramie-faults-XXXXXX";
};

/// How many times longer than usual to search.
std::size_t effort();

}  // namespace ramie::test
