// Who watches which descriptor. Every change is made under the pollDesc's lock and starts a new epoch, and a new
// watcher reports whatever is ready at that moment, so no event is lost in a move. When a descriptor is left with no
// watcher its waiters are woken, and they find it one.

#include <mutex>

#include "netpoll/poller/net_poller.hpp"
#include "runtime/sched/queueing.hpp"
#include "runtime/sched/scheduler.hpp"

namespace ramie::netpoll {
namespace {

constexpr std::size_t moves_per_poll = 128;
constexpr Duration calm_per_move = std::chrono::microseconds(100);  // Some thirty times what a move costs.

Events interest_of(const PollDesc& desc) noexcept {
  return POLLIN | POLLRDHUP | (desc.watch.writes.load(relaxed) ? POLLOUT : 0);
}

}  // namespace

NetPoller::Place NetPoller::place_for(const PollDesc& desc) const noexcept {
  // A poll left behind in a ring holds the socket open, and close() may not shut an exposed one down.
  return ring_ && desc.kind() <= DescKind::stream && !desc.is_exposed() ? Place::ring : Place::epoll;
}

/// Under the lock. `own` is the poller of the caller's P, if any, which needs no waking.
void NetPoller::unwatch(PollDesc& desc, const NetPoller* own) noexcept {
  Watch& watch = desc.watch;
  NetPoller* poller = watch.poller.load(relaxed);
  if (Ring* ring = watch.ring.load(relaxed)) {
    ring->doom(static_cast<std::uint64_t>(desc.key()));
    if (poller != own) poller->wake();
  } else if (poller && !watch.in_ring.load(relaxed)) {
    poller->epoll_.remove(desc.fd());
  }
  watch.end_epoch();
}

/// Under the lock, on a descriptor that is open and has no watcher. With Place::epoll, from any thread.
std::error_code NetPoller::take_over(PollDesc& desc, Place place) noexcept {
  Watch& watch = desc.watch;
  if (place == Place::ring) {
    watch.ring.store(ring_, relaxed);
    watch.ever_in_ring = true;
    polls_[unarmed_++] = desc.key();
    has_backlog_.store(true, relaxed);
  } else {
    // Only epoll reports urgent data truthfully: a ring passes on the waker's mask, which always claims some.
    if (const std::error_code error = epoll_.add(desc.fd(), interest_of(desc) | POLLPRI, desc.key())) return error;
    epoll_is_used_.store(true, relaxed);
  }
  watch.in_ring.store(place == Place::ring, relaxed);
  watch.poller.store(this, relaxed);
  return {};
}

std::error_code NetPoller::watch(sched::P* p, PollDesc& desc, Direction direction) noexcept {
  Watch& watch = desc.watch;
  NetPoller& local = of(p ? *p : sched::scheduler().ps.at(0));
  const Place place = p ? local.place_for(desc) : Place::epoll;
  const NetPoller* present = watch.poller.load(relaxed);
  if (present && (direction == Direction::read || watch.writes.load(relaxed))) {
    const bool is_home = present == &local && watch.in_ring.load(relaxed) == (place == Place::ring);
    const auto strays = static_cast<std::uint8_t>(is_home || !p ? 0 : watch.strays.load(relaxed) + 1);
    watch.strays.store(strays, relaxed);
    if (strays < strays_before_moving) [[likely]]
      return {};
  }

  if (place == Place::ring && local.unarmed_ == batch_size) local.submit_polls();
  std::error_code error;
  {
    const SpinGuard guard(watch.lock);
    if (desc.is_closed()) return std::make_error_code(std::errc::bad_file_descriptor);
    if (direction == Direction::write) watch.writes.store(true, relaxed);
    unwatch(desc, p ? &local : nullptr);
    error = local.take_over(desc, place);
  }
  if (error) {
    // The other direction's waiter has lost its watcher too.
    desc.notify(direction == Direction::read ? POLLOUT : POLLIN, [p](G& g) {
      if (sched::claim(g)) p ? sched::queue_on(*p, g) : sched::queue_from_outside(g);
    });
  }
  return error;
}

bool NetPoller::forget(PollDesc& desc, Sharing sharing) noexcept {
  Watch& watch = desc.watch;
  const SpinGuard guard(watch.lock);
  if (sharing == Sharing::possible) {
    unwatch(desc, nullptr);
  } else {
    watch.end_epoch();  // Closing the last descriptor of a file takes it out of an epoll set.
  }
  watch.writes.store(false, relaxed);
  return std::exchange(watch.ever_in_ring, false);
}

bool NetPoller::take_out_of_ring(PollDesc& desc) noexcept {
  const SpinGuard guard(desc.watch.lock);
  if (!desc.watch.ring.load(relaxed)) return false;
  unwatch(desc, nullptr);
  return true;
}

/// For the ring's thread, which has left the P. Afterwards no pollDesc refers to the ring. Their events are dropped,
/// because each descriptor is about to get another watcher.
void NetPoller::empty(Ring& ring) noexcept {
  PollDesc::for_each(0, [&](PollDesc& desc) {
    // Whoever has cleared this is done with the ring: pairs with end_epoch().
    if (desc.watch.ring.load(acquire) != &ring) return true;
    std::unique_lock lock(desc.watch.lock);
    if (desc.watch.ring.load(relaxed) != &ring) return true;
    desc.watch.ring.store(nullptr, relaxed);
    const Key key = desc.key();
    lock.unlock();
    ring.remove_poll(static_cast<std::uint64_t>(key));
    return true;
  });
  do {
    ring.remove_doomed();
    ring.submit_and_fetch();
    ring.reap([&](const Ring::Completion& completion) {
      if (completion.goes_on()) ring.remove_poll(completion.tag);
    });
    ring.forget_losses();
  } while (ring.needs_care() || ring.has_requests() || ring.has_events());
}

void NetPoller::submit_polls() noexcept {
  // Until the kernel has them, the descriptors must keep their numbers.
  std::array<std::optional<Use>, batch_size> uses;
  for (std::size_t i = 0; i < unarmed_; ++i) {
    PollDesc* desc = PollDesc::from(polls_[i]);
    if (!desc || !uses[i].emplace(*desc) || desc->key() != polls_[i]) continue;
    ring_->add_poll(desc->fd(), interest_of(*desc), static_cast<std::uint64_t>(polls_[i]));
  }
  unarmed_ = 0;
  ring_->submit();
}

void NetPoller::on_poll_ended(PollDesc& desc, Key key) noexcept {
  {
    const SpinGuard guard(desc.watch.lock);
    if (desc.key() != key) return;
    desc.watch.end_epoch();
  }
  on_event(desc, POLLIN | POLLOUT);
}

void NetPoller::evacuate_some() noexcept {
  std::size_t moves = 0;
  evacuation_ = PollDesc::for_each(*evacuation_, [&](PollDesc& desc) {
    Watch& watch = desc.watch;
    if (watch.poller.load(relaxed) != this || !watch.in_ring.load(relaxed)) return true;
    std::unique_lock lock(watch.lock);
    // close() forgets it under this lock before it lets go of the descriptor.
    if (watch.poller.load(relaxed) != this) return true;
    unwatch(desc, this);
    const std::error_code error = take_over(desc, Place::epoll);
    lock.unlock();
    if (error) on_event(desc, POLLIN | POLLOUT);
    return ++moves < moves_per_poll;
  });
  ring_allowed_at_ += calm_per_move * moves;
}

void NetPoller::drop_all() noexcept {
  PollDesc::for_each(0, [&](PollDesc& desc) {
    if (desc.watch.poller.load(relaxed) != this) return true;
    std::unique_lock lock(desc.watch.lock);
    if (desc.watch.poller.load(relaxed) != this) return true;
    unwatch(desc, this);
    lock.unlock();
    desc.notify(POLLIN | POLLOUT, [&](G& g) { sched::ready_on(p_, g); });
    return true;
  });
}

}  // namespace ramie::netpoll
