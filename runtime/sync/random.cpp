#include "runtime/sync/random.hpp"

#include <cstdint>

#include "runtime/sched/scheduler.hpp"
#include "runtime/sched/simulation.hpp"

namespace ramie::detail {

// Not inlined, so that no caller keeps the thread-local's address across a park.
[[gnu::noinline]] std::size_t random_below(std::size_t bound) noexcept {
  if (sched::Simulation* simulation = sched::simulation()) [[unlikely]]
    return simulation->random_below(bound);
  // Knuth's 64-bit linear congruential generator, of which only the upper half is good.
  constinit thread_local std::uint64_t state = 0;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (state >> 32U) * bound >> 32U;
}

}  // namespace ramie::detail
