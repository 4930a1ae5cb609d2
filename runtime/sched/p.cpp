#include "runtime/sched/p.hpp"

#include <span>

#include "runtime/sched/scheduler.hpp"

namespace ramie::sched {

P::P(std::size_t number) noexcept : id(number) {
  own.random = 0x9e3779b97f4a7c15 * (number + 1);
  caches_lock.lock();
}

void P::spill(std::size_t keep) noexcept {
  decltype(ring)::Batch room;
  const std::span<G*> all = ring.take_all(room);
  keep = std::min(keep, all.size());
  for (G* g : all.first(keep)) static_cast<void>(ring.try_push(*g));

  GList fresh;
  GList seasoned;
  std::size_t fresh_count = 0;
  for (G* g : all.subspan(keep)) {
    const bool is_fresh = g->m.load(relaxed) == nullptr;
    (is_fresh ? fresh : seasoned).push_back(*g);
    fresh_count += is_fresh ? 1 : 0;
  }
  nursery.push(fresh, fresh_count);
  scheduler().global.push(seasoned, all.size() - keep - fresh_count);
}

std::size_t P::random_below(std::size_t bound) noexcept {
  own.random = own.random * 6364136223846793005 + 1442695040888963407;
  return (own.random >> 32) * bound >> 32;
}

}  // namespace ramie::sched
