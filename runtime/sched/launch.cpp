#include "runtime/sched/launch.hpp"

#include <fmt/core.h>

#include <ramie/detail/launch.hpp>
#include <ramie/detail/report.hpp>
#include <ramie/errors.hpp>

#include "runtime/sched/g_pool.hpp"
#include "runtime/sched/interrupt.hpp"
#include "runtime/sched/queueing.hpp"
#include "runtime/sched/scheduler.hpp"
#include "runtime/sched/switch.hpp"

namespace ramie {
namespace sched {
namespace {

constexpr std::size_t g_batch = 128;
constexpr std::uint64_t id_batch = 256;

[[gnu::noinline]] G* refill_gs(P& p) noexcept {
  GList batch;
  take_gs(batch, g_batch);
  p.own.caches.gs.fill_from(batch);
  return p.own.caches.gs.pop();
}

G* allocate_on(P& p) noexcept {
  G* g = p.own.caches.gs.pop();
  if (!g) g = refill_gs(p);
  if (!g) return nullptr;
  if (p.own.next_id == p.own.end_id) [[unlikely]] {
    p.own.next_id = scheduler().next_id.fetch_add(id_batch, relaxed);
    p.own.end_id = p.own.next_id + id_batch;
  }
  g->id.store(p.own.next_id++, relaxed);
  p.started.add();
  return g;
}

[[gnu::noinline]] G* allocate_outside() noexcept {
  GList one;
  if (take_gs(one, 1) == 0) return nullptr;
  G* g = one.pop_front();
  g->id.store(scheduler().next_id.fetch_add(1, relaxed), relaxed);
  scheduler().started_outside.fetch_add(1, release);
  return g;
}

[[noreturn, gnu::cold]] void refuse(std::string_view why) {
  throw std::system_error(std::make_error_code(std::errc::not_enough_memory),
                          fmt::format("ramie: cannot start a fiber: {}", why));
}

[[gnu::always_inline]] inline G& allocate(G* parent) {
  if (!scheduler().starved.empty()) [[unlikely]]
    refuse(out_of_stacks);
  G* g = nullptr;
  {
    const Section section(parent);
    g = section.p() ? allocate_on(*section.p()) : allocate_outside();
  }
  if (!g) [[unlikely]]
    refuse("out of memory or address space");
  return *g;
}

[[gnu::noinline]] G& allocate_for_thread() {
  const Visit visit;
  visit.require("go");
  return allocate(nullptr);
}

[[gnu::noinline]] void spill_gs(P* p, G& g) noexcept {
  GList surplus;
  if (p) p->own.caches.gs.spill_to(surplus, g_batch);
  surplus.push_back(g);
  give_back_gs(surplus);
}

[[gnu::noinline]] void spill_stacks(P& p) noexcept {
  StackList surplus;
  p.own.caches.stacks.spill_to(surplus, p.own.caches.stacks.capacity / 4);
  scheduler().stacks.give_back(surplus);
}

[[gnu::always_inline]] inline void free_g(P* p, G& g) noexcept {
  g.kind.store(GKind::free, relaxed);
  g.stack.store(nullptr, relaxed);
  g.m.store(nullptr, relaxed);
  if (!p || !p->own.caches.gs.try_push(g)) [[unlikely]]
    spill_gs(p, g);

  Scheduler& sched = scheduler();
  if (p) [[likely]] {
    p->ended.add();
  } else {
    sched.ended_outside.fetch_add(1, release);
  }
  std::atomic_signal_fence(seq_cst);  // With the process-wide fence in cancel_all(), a full one.
  if (sched.stopping.load(relaxed)) [[unlikely]]
    sched.fiber_ended.ring();
}

[[gnu::noinline]] void drop_extras(G& g) noexcept {
  // A local's destructor may wait, or set another local.
  while (auto locals = std::move(g.extras.load(relaxed)->locals)) locals.reset();
  drop_inherited_deadlines(g);
  g.special = false;
  g.drop_extras();
}

/// The part of a fiber's end that may run the user's code.
[[gnu::always_inline]] inline void finish(G& g) noexcept {
  if (g.extras.load(relaxed)) [[unlikely]]
    drop_extras(g);
  TimerWheel::remove(g);
  if (CancelScope* scope = std::exchange(g.scope, nullptr)) {
    if (std::exchange(g.enrolled, false)) scope->withdraw(g);
    scope->fiber_ended();
  }
}

void apply(const fiber_options& settings, G& g) {
  if (settings.stack_size != 0) check_stack_size(settings.stack_size, "fiber_options::stack_size");
  if (const std::size_t count = scheduler().ps.count(); settings.processor && *settings.processor >= count) {
    throw std::system_error(
        std::make_error_code(std::errc::invalid_argument),
        fmt::format("ramie: fiber_options::processor is {}, but the Ps are 0 to {}", *settings.processor, count - 1));
  }
  GExtras& extras = g.make_extras();
  extras.stack_size = settings.stack_size;
  extras.priority = settings.priority;
  extras.processor = settings.processor;
  g.special = extras.is_special();
  g.rename(settings.name);
}

[[gnu::noinline]] void customise(G& g, const fiber_options* settings, const G* ancestor) {
  try {
    if (settings) apply(*settings, g);
    if (ancestor && ancestor->deadlines) inherit_deadlines(*ancestor, g);
  } catch (...) {
    discard_fiber(g);
    throw;
  }
}

[[gnu::always_inline]] inline G& publish(Fiber& fiber) noexcept {
  G& g = static_cast<G&>(fiber);
  g.kind.store(GKind::fiber, release);  // Pairs with for_each_fiber().
  std::atomic_signal_fence(seq_cst);    // With the process-wide fence in cancel_all(), a full one.
  if (scheduler().stopping.load(relaxed)) [[unlikely]]
    alert(g);
  events::create(g);
  return g;
}

}  // namespace

void start_fiber_on(Fiber& fiber, std::size_t number) noexcept {
  G& g = publish(fiber);
  P& target = scheduler().ps.at(number);
  const Section section;
  if (section.p() == &target) {
    queue_on(target, g);
  } else {
    post(target, g);
  }
}

void check_stack_size(std::size_t size, std::string_view option) {
  if (size >= StackPool::min_size && size <= StackPool::max_size) return;
  throw std::system_error(std::make_error_code(std::errc::invalid_argument),
                          fmt::format("ramie: {} is {} bytes, but must be from 16 KiB to 1 GiB", option, size));
}

void stack_main(M* m) noexcept {
  Stack& stack = *m->current.load(relaxed)->stack.load(relaxed);
  stack.sanitizer.arrive();
  const bool is_standard = stack.size == scheduler().stacks.default_size();
  for (;;) {
    G& g = *m->current.load(relaxed);
    leave_runtime(*m);
    const Step step = g.entry(g);
    if (step == Step::done) {
      events::exit(g);
      finish(g);
    }

    m = g.m.load(relaxed);
    P* p = enter_runtime(*m);
    if (step == Step::done) {
      free_g(p, g);
    } else {
      g.stack.store(nullptr, relaxed);
      events::park(g);
      if (!commit_to_park(g)) {
        g.stack.store(&stack, relaxed);
        events::run(*m, g);
        continue;
      }
    }

    G* next = p && is_standard ? p->next_unless_turn_is_due() : nullptr;
    if (next && !next->stack.load(relaxed)) {
      // A burst of short fibers runs on one stack, with no switch at all.
      next->stack.store(&stack, relaxed);
      dispatch(*m, *p, *next);
      continue;
    }
    if (!p || !is_standard) [[unlikely]] {
      m->vacated = &stack;  // There is no `next`, so g0 comes first and frees it.
    } else {
      // Nobody else can reach this P's cache until the switch is over.
      while (!p->own.caches.stacks.try_push(stack)) spill_stacks(*p);
    }
    m = &leave_stack(*m, p, next, stack, stack.idle_frame);
  }
}

}  // namespace sched

using namespace sched;  // NOLINT(google-build-using-namespace)

[[gnu::noinline]] Fiber& detail::new_fiber(const fiber_options* settings, CancelScope* scope) {
  G* parent = running_g();
  G& g = parent ? allocate(parent) : allocate_for_thread();
  const G* ancestor = scope ? parent : nullptr;
  g.started_from.store(reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)), relaxed);
  g.wait_reason.store(WaitReason::none, relaxed);
  g.wait_is_timed.store(false, relaxed);
  g.overdue.store(false, relaxed);
  g.alerts.store(scope ? 1 : 0, relaxed);
  g.scope = scope;
  g.sheltered = ancestor && (ancestor->shielded || ancestor->sheltered);
  if (settings || (ancestor && ancestor->deadlines)) [[unlikely]]
    customise(g, settings, ancestor);
  return g;
}

void detail::start_fiber(Fiber& fiber) noexcept {
  G& g = publish(fiber);
  const Section section;
  if (!section.p()) [[unlikely]]
    return queue_from_outside(g);
  queue_on(*section.p(), g);
  scheduler().idle.offer_local_work();
}

void detail::discard_fiber(Fiber& fiber) noexcept {
  G& g = static_cast<G&>(fiber);
  g.scope = nullptr;
  finish(g);
  const Visit visit;
  const Section section;
  free_g(section.p(), g);
}

void detail::report_unhandled() noexcept {
  const std::exception_ptr error = std::current_exception();
  const G& g = *running_g();
  const auto& handler = scheduler().settings.on_unhandled;
  if (is_cancelled(g)) {
    try {
      throw;
    } catch (const cancelled&) {
      return;
    } catch (...) {
      if (!handler) return log(fmt::format("{}, cancelled, ended with {}", g.label(), describe(error)));
    }
  }
  if (!handler) fatal(fmt::format("unhandled exception in {}: {}", g.label(), describe(error)));
  handler(error);
}

}  // namespace ramie
