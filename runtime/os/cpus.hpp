// How much of the machine the process may use, and how that is laid out.
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace ramie::os {

enum class Cpu : std::uint16_t {};
enum class NumaNode : std::uint16_t {};

/// An affinity mask.
class CpuSet {
 public:
  /// As many as a kernel can be built for.
  static constexpr std::size_t max_cpus = 8192;

  /// Empty if the thread is gone. With 0, the caller's.
  static CpuSet of_thread(pid_t thread) noexcept;

  [[nodiscard]] std::size_t size() const noexcept;
  /// Only the one at `index`, counting round and round.
  [[nodiscard]] CpuSet pick(std::size_t index) const noexcept;
  /// The kernel refuses an empty set, and CPUs that a cpuset has since taken away. Nothing changes then.
  void confine_this_thread() const noexcept;

  bool operator==(const CpuSet& other) const noexcept;

 private:
  std::array<cpu_set_t, max_cpus / CPU_SETSIZE> mask_{};
};

/// The tightest cgroup v1 or v2 quota above this process, in CPUs, rounded up. `root` is where /proc and /sys are.
/// Throws std::system_error if there are too few descriptors or too little memory to tell.
std::optional<std::size_t> cpu_quota(const std::filesystem::path& root = "/");

/// Which node each CPU is on.
class Topology {
 public:
  Topology() = default;
  explicit Topology(const std::filesystem::path& root);

  [[nodiscard]] NumaNode node_of(Cpu cpu) const noexcept;
  [[nodiscard]] NumaNode current_node() const noexcept;

 private:
  std::vector<NumaNode> nodes_;
};

}  // namespace ramie::os
