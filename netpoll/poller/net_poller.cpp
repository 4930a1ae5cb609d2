// The poller's life on g0: flushing, polling and sleeping. Who watches which descriptor is in watching.cpp.

#include "netpoll/poller/net_poller.hpp"

#include <new>
#include <thread>

#include "runtime/os/threads.hpp"
#include "runtime/sched/queueing.hpp"

namespace ramie::netpoll {
namespace {

constexpr Duration calm_before_ring = std::chrono::milliseconds(100);
constexpr Duration refused_ring_retry = std::chrono::seconds(10);

// The two lowest bits of a tag tell a key (x1), the epoll set (10) and a Transfer (00) apart.
constexpr std::uint64_t key_bit = 1;
constexpr std::uint64_t epoll_bit = 2;

/// Used on g0 only, where the thread cannot change. It has no destructor, because the C library aborts if it lacks the
/// memory to register one.
constinit thread_local struct {
  Ring* ring = nullptr;
  bool serves_a_p = false;
} of_thread;

std::uint64_t new_epoll_tag() noexcept {
  static constinit Atomic<std::uint64_t> tags{0};
  return tags.fetch_add(4, relaxed) | epoll_bit;
}

}  // namespace

NetPoller::NetPoller(sched::P& p, poller_kind kind) : p_(p), may_use_ring_(kind == poller_kind::uring), traffic_(p) {}

NetPoller::~NetPoller() { drop_all(); }

void NetPoller::use_ring(Ring* ring) noexcept {
  ring_ = ring;
  const SpinGuard guard(visible_ring_lock_);
  visible_ring_ = ring;
}

void NetPoller::adopt_ring() noexcept {
  if (!of_thread.ring) of_thread.ring = new (std::nothrow) Ring;
  if (of_thread.ring && of_thread.ring->refusal()) sched::release_thread_resources();
  ring_allowed_at_ = of_thread.ring ? never : Clock::now() + refused_ring_retry;
  if (!of_thread.ring) return;
  of_thread.serves_a_p = true;
  use_ring(of_thread.ring);
  watch_epoll_set();
}

/// A poll with an earlier tag is removed when it next reports.
void NetPoller::watch_epoll_set() noexcept {
  epoll_tag_ = new_epoll_tag();
  ring_->add_poll(epoll_.fd(), POLLIN, epoll_tag_);
  ring_->submit();
}

void NetPoller::tend_ring() noexcept {
  if (ring_->has_losses()) {
    // Some polls have ended unannounced, and there is no telling which. Each waiter tries again, and arms a new one.
    ring_->forget_losses();
    drop_all();
    watch_epoll_set();
  }
  ring_->remove_doomed();
}

void NetPoller::arrive() noexcept {
  if (!may_use_ring_) return;
  if (!std::exchange(has_been_held_, true)) return adopt_ring();
  if (ring_) {
    evacuation_ = 0;
    has_backlog_.store(true, relaxed);  // Until they have moved, nothing else shows that sockets may be ready.
    unarmed_ = 0;
    use_ring(nullptr);
    ring_allowed_at_ = {};
  }
  ring_allowed_at_ = std::max(ring_allowed_at_, Clock::now() + calm_before_ring);
}

void NetPoller::depart() noexcept {
  if (!std::exchange(of_thread.serves_a_p, false)) return;
  if (const SpinGuard guard(visible_ring_lock_); visible_ring_ == of_thread.ring) visible_ring_ = nullptr;
  empty(*of_thread.ring);
}

void NetPoller::retire() noexcept {
  flush();
  drop_all();
  use_ring(nullptr);
  evacuation_.reset();
  has_been_held_ = false;
}

bool NetPoller::try_list(Transfer& transfer) noexcept {
  constexpr std::size_t large = std::size_t{64} << 10;
  if (!ring_ || listed_ == batch_size) return false;
  // A lone receive still goes through the ring, which tells whether it left any data behind.
  if (transfer.direction == Direction::write && (transfer.size >= large || (listed_ == 0 && p_.ring.empty()))) {
    return false;
  }
  transfers_[listed_++] = &transfer;
  has_backlog_.store(true, relaxed);
  if (listed_ == batch_size) p_.request_turn();
  return true;
}

void NetPoller::queue_requests() noexcept {
  has_backlog_.store(evacuation_.has_value(), relaxed);
  if (unarmed_ != 0) submit_polls();
  if (ring_ && ring_->needs_care()) [[unlikely]]
    tend_ring();
  // They may have been listed before a handoff, or a flood of events.
  const bool go_in_ring = ring_ && ring_->has_room_for(listed_);
  for (Transfer* transfer : std::span(transfers_).first(std::exchange(listed_, 0))) {
    if (go_in_ring) {
      ring_->add_transfer(*transfer);
      ++in_flight_;
    } else {
      transfer->perform();
      p_.push(*transfer->g);
    }
  }
}

void NetPoller::flush() noexcept {
  if (!has_backlog_.load(relaxed)) return;
  queue_requests();
  if (!ring_) return;
  ring_->submit();
  reap();
}

void NetPoller::reap() noexcept {
  for (;;) {
    ring_->reap([this](const Ring::Completion& completion) { on_completion(completion); });
    if (in_flight_ == 0) return;
    ring_->submit_and_fetch();
  }
}

void NetPoller::on_completion(const Ring::Completion& completion) noexcept {
  const bool goes_on = completion.goes_on();
  if ((completion.tag & key_bit) != 0) {
    PollDesc* desc = PollDesc::from(Key{completion.tag});
    if (!desc) {
      if (goes_on) ring_->remove_poll(completion.tag);
    } else if (goes_on) [[likely]] {
      on_event(*desc, static_cast<Events>(completion.result));
    } else {
      // The poll has ended, as it may at any time. The next wait arms another.
      on_poll_ended(*desc, Key{completion.tag});
    }
  } else if (completion.tag == epoll_tag_) {
    epoll_has_events_ = true;
    if (!goes_on) ring_->add_poll(epoll_.fd(), POLLIN, epoll_tag_);
  } else if ((completion.tag & epoll_bit) != 0) {
    if (goes_on) ring_->remove_poll(completion.tag);
  } else if (completion.tag != 0) {
    Transfer& transfer = *reinterpret_cast<Transfer*>(completion.tag);  // NOLINT(performance-no-int-to-ptr)
    transfer.result = completion.result;
    transfer.rest = (completion.flags & IORING_CQE_F_SOCK_NONEMPTY) != 0 ? Transfer::Rest::some : Transfer::Rest::none;
    --in_flight_;
    // The kernel's work on the batch has pushed these out of the cache.
    sched::warm_stack(*transfer.g, 12 * cache_line);
    if (transfer.direction == Direction::read && transfer.result > 0) sched::warm(transfer.data, 2 * cache_line);
    p_.push(*transfer.g);
  }
}

void NetPoller::on_event(PollDesc& desc, Events events) noexcept {
  sched::P* heir = traffic_.note_event(desc);
  desc.notify(events, [&](G& g) {
    if (!heir) [[likely]]
      return sched::ready_on(p_, g);
    desc.watch.strays.store(strays_before_moving, relaxed);
    if (sched::claim(g)) sched::post(*heir, g);
  });
}

void NetPoller::on_epoll_events(std::span<const epoll_event> events) noexcept {
  epoll_has_events_ = events.size() == EpollSet::Batch().size();
  for (const epoll_event& event : events) {
    const Key key{event.data.u64};
    if (PollDesc* desc = key == Key{} ? nullptr : PollDesc::from(key)) on_event(*desc, event.events);
  }
}

/// Takes in what is ready, without sleeping.
void NetPoller::collect() noexcept {
  if (ring_) {
    // Since Linux 6.13 one entry into the kernel posts some twenty events at most.
    while (ring_->has_requests() || ring_->has_events()) {
      ring_->submit_and_fetch();
      reap();
      if (p_.ring.size() >= Traffic::intake) break;
    }
  }
  if (ring_ ? epoll_has_events_ : epoll_is_used_.load(relaxed)) {
    EpollSet::Batch room;
    on_epoll_events(epoll_.take(room));
  }
}

void NetPoller::poll(Instant now) noexcept {
  traffic_.advance(now);
  if (evacuation_) [[unlikely]] {
    evacuate_some();
  } else if (now >= ring_allowed_at_) [[unlikely]] {
    adopt_ring();
  }
  if (!traffic_.has_room(now)) return flush();
  queue_requests();
  collect();
  traffic_.note_intake(now);
}

/// Tells whether anything happened, a wake() included.
bool NetPoller::spin(Instant until) noexcept {
  do {
    if (ring_) {
      if (ring_->has_events()) return true;
      cpu_pause();
    } else {
      EpollSet::Batch room;
      const auto events = epoll_.take(room);
      on_epoll_events(events);
      if (!events.empty()) return true;
    }
  } while (Clock::now() < until);
  return false;
}

void NetPoller::wait(Instant now, Instant until) noexcept {
  if (has_backlog_.load(relaxed) || (ring_ && (epoll_has_events_ || ring_->needs_care()))) return;
  const std::uint64_t events_before = traffic_.events();
  const Duration allowance = traffic_.spin_allowance();
  const Instant spun_until = allowance == Duration::zero() ? now : std::min(now + allowance, until);
  const bool sleeps = spun_until == now || !spin(spun_until);
  if (ring_) {
    if (sleeps) ring_->await(until == never ? Duration::max() : std::max(until - spun_until, Duration::zero()));
    reap();
    if (p_.ring.empty() || epoll_has_events_) collect();
  } else if (sleeps) {
    EpollSet::Batch room;
    on_epoll_events(epoll_.await(room, spun_until == now ? now : Clock::now(), until));
  }
  traffic_.note_wait(Clock::now() - now, allowance, events_before);
}

bool NetPoller::has_work() const noexcept {
  if (has_backlog_.load(relaxed)) return true;
  if (const SpinGuard guard(visible_ring_lock_);
      visible_ring_ && (visible_ring_->has_events() || visible_ring_->needs_care())) {
    return true;
  }
  return epoll_is_used_.load(relaxed) && epoll_.has_events();
}

}  // namespace ramie::netpoll

namespace ramie::sched {

poller_kind resolve_poller(poller_kind wanted) {
  if (wanted == poller_kind::epoll) return wanted;
  std::error_code refusal;
  try {
    // On a thread of its own: when a ring goes away, the kernel interrupts the threads that have used it.
    std::thread([&] { refusal = netpoll::Ring().refusal(); }).join();
  } catch (const std::system_error& failure) {
    throw std::system_error(failure.code(), os::cannot_start_thread);
  }
  if (!refusal) return poller_kind::uring;
  if (wanted == poller_kind::automatic) return poller_kind::epoll;
  throw std::system_error(refusal, "ramie: RAMIE_POLLER or options::poller demands io_uring, which the kernel refuses");
}

std::unique_ptr<Poller> make_poller(P& p, poller_kind kind) { return std::make_unique<netpoll::NetPoller>(p, kind); }

void release_thread_resources() noexcept { delete std::exchange(netpoll::of_thread.ring, nullptr); }

}  // namespace ramie::sched
