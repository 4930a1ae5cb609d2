// Times the dump of 100,000 fibers, of which a tenth keep running meanwhile.
#include <fmt/core.h>

#include <chrono>
#include <ramie/inspect.hpp>
#include <ramie/ramie.hpp>

#include "tests/bench/workload.hpp"

namespace {

constexpr std::size_t fibers = 100'000;

/// Waits some frames down, as a real handler would.
[[gnu::noinline]] std::size_t wait_at(std::size_t depth, bool busy) {
  if (depth != 0) {
    const volatile std::size_t below = wait_at(depth - 1, busy);
    return below;
  }
  while (busy && !ramie::this_fiber::is_cancelled()) ramie::yield();
  ramie::sleep_for(std::chrono::hours(1));
  return 0;
}

template <class F>
void report(std::string_view what, F&& look) {
  const auto start = std::chrono::steady_clock::now();
  look();
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  fmt::print("{:<16}{:8.1f} ms\n", what, elapsed.count());
}

}  // namespace

int main() {
  ramie::run([] {
    ramie::task_group all;
    for (std::size_t i = 0; i < fibers; ++i) all.go([i] { wait_at(10, i % 10 == 0); });
    while (ramie::inspect::stats().stacks <= fibers) ramie::sleep_for(std::chrono::milliseconds(10));
    report("dump_fibers", [] { bench::expect(std::stoul(ramie::inspect::dump_fibers()) == fibers + 1); });
    report("fiber_profile", ramie::inspect::fiber_profile);
    report("stats", ramie::inspect::stats);
  });
}
