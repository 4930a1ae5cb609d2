// How much of the machine the process may use, and how that is laid out.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace ramie::os {

enum class Cpu : std::uint16_t {};
enum class NumaNode : std::uint16_t {};

/// The CPUs in a thread's affinity mask; none if the thread is gone.
std::vector<Cpu> allowed_cpus(pid_t thread);
/// Confines the calling thread. The kernel refuses CPUs that a cpuset has since taken away, and then nothing changes.
void confine_to(const std::vector<Cpu>& cpus) noexcept;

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
