#include "netpoll/poller/operation.hpp"

#include "netpoll/poller/net_poller.hpp"
#include "runtime/sched/interrupt.hpp"
#include "runtime/sched/park.hpp"
#include "runtime/sched/section.hpp"
#include "runtime/sched/switch.hpp"

namespace ramie::netpoll {

/// The list of transfers is one more run queue: the fiber is not parked, so no cancel or timeout can wake it while the
/// poller has its buffer, and the poller simply queues it again.
[[gnu::noinline]] bool Operation::run_in_batch(G& g, Transfer& transfer) noexcept {
  sched::M& m = *g.m.load(relaxed);
  sched::P* p = sched::enter_runtime(m);
  transfer.g = &g;
  if (!p || !NetPoller::of(*p).try_list(transfer)) {
    sched::leave_runtime(m);
    return false;
  }
  sched::events::yield(g, sched::Yield::voluntary);
  sched::switch_away(m, p, g, p->next_unless_turn_is_due());
  return true;
}

/// Puts `g` in the slot, unless that is ready, and has somebody watch the descriptor.
std::error_code Operation::enlist(G& g) noexcept {
  const auto self = reinterpret_cast<std::uintptr_t>(&g);
  std::uintptr_t seen = PollDesc::Slot::nil;
  // Whoever closes the descriptor or drops its watcher then makes the slot ready. So either this exchange comes first
  // and `g` is woken, or what follows sees what they did, even if an earlier try has consumed that readiness.
  if (!slot().word.compare_exchange_strong(seen, self, acq_rel, acquire)) {
    if (seen == PollDesc::Slot::ready || seen == self) return {};
    return std::make_error_code(std::errc::device_or_resource_busy);  // A session rests on it.
  }
  std::error_code error = check_open();
  if (!error) error = NetPoller::watch(sched::Section(&g).p(), desc(), direction_);
  if (error) withdraw(g);
  return error;
}

void Operation::withdraw(G& g) noexcept {
  auto self = reinterpret_cast<std::uintptr_t>(&g);
  slot().word.compare_exchange_strong(self, PollDesc::Slot::nil, relaxed);
}

[[gnu::noinline]] std::error_code Operation::park_until_ready(G& g) noexcept {
  if (const std::error_code error = enlist(g)) return error;
  const WaitReason reason = direction_ == Direction::read ? WaitReason::io_read : WaitReason::io_write;
  while (slot().word.load(acquire) == reinterpret_cast<std::uintptr_t>(&g)) {
    if (const Wake wake = gopark_interruptibly(reason); wake != Wake::ready) [[unlikely]] {
      withdraw(g);
      return to_error_code(wake);
    }
  }
  return check_open();
}

Readiness Operation::wait_without_stack(G& g, Instant limit) noexcept {
  const auto is_ready = [&] { return slot().word.load(acquire) == PollDesc::Slot::ready; };
  if (!drained() || is_ready()) return Readiness::readable;
  if (sched::prepare_to_wait(g, limit) != Wake::ready || enlist(g)) {
    withdraw(g);
    return Readiness::give_up;
  }
  if (is_ready()) return Readiness::readable;
  sched::note_wait(g, WaitReason::io_read);
  return Readiness::rest;
}

}  // namespace ramie::netpoll
