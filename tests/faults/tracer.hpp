// Runs a function in a forked child, and decides the fate of its system calls with seccomp and ptrace.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <variant>

#include "tests/faults/system_calls.hpp"

namespace ramie::test {

struct Proceed {};
/// The kernel never sees the call.
struct Fail {
  int error;
};
/// The kernel sees half of the count.
struct Shorten {
  Count count;
};
using Verdict = std::variant<Proceed, Fail, Shorten>;

/// Whether this process may trace its children.
bool can_trace();

/// Returns the child's status, as from waitpid. `judge` is asked about each call of each of its threads, except those
/// whose numbers are `ignored`. A child that hangs ends with SIGALRM.
int trace(const std::function<void()>& body, std::span<const long> ignored,
          const std::function<Verdict(const Call&)>& judge);

}  // namespace ramie::test
