#include "runtime/inspect/backtrace.hpp"

#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>
#include <exception>
#include <string>
#include <vector>

#include "arch/unwind.hpp"
#include "runtime/os/process.hpp"
#include "runtime/os/text.hpp"

namespace ramie::inspect {
namespace {

using detail::relaxed;

constexpr std::size_t largest_copy = std::size_t{1} << 20;

/// Stands in for the registers that the kernel does not tell. Whatever the unwinder loads through it points here again,
/// so a frame that depends on one of them ends the walk instead of faulting.
class Decoy {
 public:
  Decoy() noexcept { words_.fill(address()); }
  [[nodiscard]] Address address() const noexcept { return reinterpret_cast<Address>(&words_[words_.size() / 2]); }

 private:
  std::array<Address, 128> words_{};
};

struct Walk {
  Backtrace result;
  std::size_t to_skip = 0;
  bool seeks_signal = false;
  bool innermost_only = false;
  Address decoy = 0;

  static _Unwind_Reason_Code visit(_Unwind_Context* context, void* self) noexcept {
    Walk& walk = *static_cast<Walk*>(self);
    int interrupted = 0;
    const Address next = _Unwind_GetIPInfo(context, &interrupted);
    if (walk.to_skip != 0) {
      --walk.to_skip;
      return _URC_NO_REASON;
    }
    if (next == 0 || next == walk.decoy) return _URC_END_OF_STACK;
    if (interrupted != 0 && std::exchange(walk.seeks_signal, false)) walk.result = {};
    walk.result.push_back(interrupted != 0 ? next : next - 1);
    return walk.result.full() || (interrupted != 0 && walk.innermost_only) ? _URC_END_OF_STACK : _URC_NO_REASON;
  }
};

struct Registers {
  Address sp;
  Address pc;
};

/// The file ends in these two while the thread sleeps, and says "running" otherwise.
std::optional<Registers> registers_of_sleeper(pid_t thread) {
  const std::string text = os::read_text(fmt::format("/proc/self/task/{}/syscall", thread));
  const auto words = os::split(text, ' ');
  if (words.size() < 3) return std::nullopt;
  const auto hex = [](std::string_view word) { return std::stoull(std::string(word), nullptr, 16); };
  return Registers{.sp = hex(words[words.size() - 2]), .pc = hex(words.back())};
}

constexpr std::size_t frame_words = sizeof(arch::Frame) / sizeof(Address);

/// The words from `sp` to `top` after room for a Frame, with pointers among them moved along. Empty on failure. The
/// kernel does the copying, so it cannot fault.
std::vector<Address> copy_stack(Address sp, Address top) {
  if (!arch::copied_stacks_unwind || sp >= top || top - sp > largest_copy) return {};
  std::vector<Address> copy(frame_words + (top - sp) / sizeof(Address));
  const std::span words = std::span(copy).subspan(frame_words);
  const iovec to{words.data(), words.size_bytes()};
  const iovec from{reinterpret_cast<void*>(sp), words.size_bytes()};
  if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != static_cast<ssize_t>(words.size_bytes())) return {};
  for (Address& word : words) {
    if (word >= sp && word <= top) word += reinterpret_cast<Address>(words.data()) - sp;
  }
  return copy;
}

}  // namespace

Backtrace Backtrace::of_suspended(const arch::Frame& frame) noexcept {
  Walk walk{.to_skip = 1};
  arch::ramie_unwind_from(&Walk::visit, &walk, &frame);
  return walk.result;
}

Backtrace Backtrace::of_interrupted() noexcept {
  // Just before it jumps to a handler, a throw overwrites its own frame, which then leads nowhere safe.
  Walk walk{.seeks_signal = true, .innermost_only = std::uncaught_exceptions() != 0};
  _Unwind_Backtrace(&Walk::visit, &walk);
  return walk.result;
}

std::optional<Backtrace> Backtrace::of_blocked_thread(const sched::M& m) {
  // If its CPU clock stands still from here to below, all that is read in between belongs together.
  const detail::Duration cpu = os::cpu_time(m.cpu_clock.load(relaxed));
  const auto registers = registers_of_sleeper(m.thread.load(relaxed));
  const sched::G* g = m.current.load(relaxed);
  if (!registers || !g) return std::nullopt;
  // A stack's header lies just above its frames. A signal handler runs elsewhere, so the copy fails or is refused.
  std::vector<Address> copy = copy_stack(registers->sp, reinterpret_cast<Address>(g->stack.load(relaxed)));
  if (m.pausing.load(relaxed) || os::cpu_time(m.cpu_clock.load(relaxed)) != cpu) return std::nullopt;

  const Decoy decoy;
  Walk walk{.to_skip = 1, .decoy = decoy.address()};
  if (copy.empty()) {
    walk.result.push_back(registers->pc);
  } else {
    std::fill_n(copy.begin(), frame_words, decoy.address());
    copy[offsetof(arch::Frame, return_address) / sizeof(Address)] = registers->pc;
    arch::ramie_unwind_from(&Walk::visit, &walk, reinterpret_cast<const arch::Frame*>(copy.data()));
  }
  return walk.result;
}

}  // namespace ramie::inspect
