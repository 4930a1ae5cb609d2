// Channels and select.
#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <numeric>
#include <optional>
#include <ranges>
#include <string>
#include <thread>
#include <vector>

#include "tests/sync/helpers.hpp"

namespace {

using namespace ramie;
using namespace ramie::test;
using Box = std::unique_ptr<int>;
using Ints = std::vector<int>;

template <class Handle>
concept Sends = requires(Handle handle) { handle.send(1); };
template <class Handle>
concept Receives = requires(Handle handle) { handle.recv(); };
static_assert(Sends<sender<int>> && !Receives<sender<int>> && Receives<receiver<int>> && !Sends<receiver<int>>);
static_assert(!std::is_constructible_v<channel<int>, sender<int>>);
static_assert(std::ranges::input_range<receiver<Box>>);

/// Its next `*failures` moves throw.
struct Brittle {
  Brittle(int number, int* failing) : value(number), failures(failing) {}
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  Brittle(Brittle&& other) : value(other.value), failures(other.failures) {
    if (*failures > 0) {
      --*failures;
      throw Failure();
    }
    other.value = -1;
  }

  int value;
  int* failures;
};

Ints first_numbers(int count) {
  Ints numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Ints drain(const receiver<int>& source) {
  Ints all;
  for (const int value : source) all.push_back(value);
  return all;
}

Ints sorted(Ints values) {
  std::ranges::sort(values);
  return values;
}

constexpr auto ignore = [](auto&&...) {};

}  // namespace

TEST_CASE("values arrive in order at every capacity, and range-for ends at the close") {
  on_every_runtime([] {
    for (const std::size_t capacity : {0U, 1U, 7U}) {
      const channel<int> numbers(capacity);
      go([out = sender<int>(numbers)] {
        const close_guard closing(out);
        for (int i = 0; i < 500; ++i) out.send(i);
      });
      const Ints got = drain(numbers);
      CHECK(got == first_numbers(500));
    }
  });
}

TEST_CASE("a rendezvous send waits for its receiver") {
  on_one_processor([] {
    const channel<int> meeting;
    task<> sending = spawn([&] { meeting.send(1); });
    settle();
    CHECK(!sending.done());
    CHECK(meeting.size() == 0);
    CHECK(meeting.try_recv().value() == 1);
    sending.join();
  });
}

TEST_CASE("waiting senders and receivers are served in the order they came") {
  on_one_processor([] {
    const channel<int> numbers(1);
    task_group group;
    for (int i = 0; i < 5; ++i) {
      group.go([&, i] { numbers.send(i); });
      settle();
    }
    for (int i = 0; i < 5; ++i) CHECK(numbers.recv() == i);
    for (int i = 0; i < 5; ++i) {
      group.go([&, i] { CHECK(numbers.recv() == i); });
      settle();
    }
    for (int i = 0; i < 5; ++i) CHECK(numbers.try_send(i));
    CHECK(numbers.try_recv().empty());  // Each value went straight to its receiver.
    group.wait();
  });
}

TEST_CASE("try_send and try_recv tell full and empty from closed, with no runtime at all") {
  const channel<Box> boxes(1);
  CHECK(boxes.try_recv().empty());
  CHECK(boxes.try_send(std::make_unique<int>(1)));
  Box kept = std::make_unique<int>(2);
  CHECK(boxes.try_send(std::move(kept)).full());
  boxes.close();
  boxes.close();
  CHECK(boxes.is_closed());
  CHECK(boxes.try_send(std::move(kept)).closed());  // NOLINT(bugprone-use-after-move)
  CHECK(kept != nullptr);                           // NOLINT(bugprone-use-after-move)
  CHECK(**boxes.try_recv() == 1);
  CHECK(boxes.try_recv().closed());
}

TEST_CASE("close wakes every waiter, and a failed send keeps its value") {
  on_one_processor([] {
    const channel<Box> unread;
    const channel<Box> unwritten;
    task_group group;
    for (int i = 0; i < 3; ++i) {
      group.go([&] { CHECK(!unwritten.recv()); });
      group.go([&] {
        Box value = std::make_unique<int>(1);
        CHECK(throws<channel_closed>([&] { unread.send(std::move(value)); }));
        CHECK(value != nullptr);
      });
    }
    settle();
    unread.close();
    unwritten.close();
    group.wait();
  });
}

TEST_CASE("values left in a channel are destroyed with its last handle") {
  const auto value = std::make_shared<int>();
  std::optional<channel<std::shared_ptr<int>>> handle(std::in_place, 3);
  for (int i = 0; i < 5; ++i) {
    handle->send(value);
    if (i < 3) handle->recv();
  }
  CHECK(value.use_count() == 3);
  handle.reset();
  CHECK(value.use_count() == 1);
}

TEST_CASE("a negative capacity and a moved-from handle are errors") {
  CHECK(throws([] { const channel<int> negative(static_cast<std::size_t>(-1)); }));
  channel<int> from;
  const channel<int> to = std::move(from);
  CHECK(throws([&] { from.close(); }));  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("a move that throws fails the call that made it, and loses no value") {
  on_one_processor([] {
    int failures = 0;
    const channel<Brittle> meeting;
    task<int> receiving = spawn([&] { return meeting.recv()->value; });
    settle();
    Brittle value(1, &failures);
    failures = 1;
    CHECK(throws<Failure>([&] { meeting.send(std::move(value)); }));
    meeting.send(std::move(value));
    CHECK(receiving.join() == 1);

    task<> sending = spawn([&] { meeting.send({2, &failures}); });
    settle();
    failures = 1;
    CHECK(throws<Failure>([&] { meeting.recv(); }));
    CHECK(meeting.recv()->value == 2);
    sending.join();

    int refill_failures = 0;
    const channel<Brittle> buffer(1);
    buffer.send({3, &failures});
    sending = spawn([&] { buffer.send({4, &refill_failures}); });
    settle();
    failures = 1;
    CHECK(throws<Failure>([&] { buffer.recv(); }));
    refill_failures = 1;
    CHECK(buffer.recv()->value == 3);
    CHECK(buffer.recv()->value == 4);
    sending.join();
  });
}

TEST_CASE("whatever races with a timeout, each value arrives exactly once") {
  on_every_runtime([] {
    for (const std::size_t capacity : {0U, 1U}) {
      const channel<Box> boxes(capacity);
      task<> sending = spawn([&] {
        const close_guard closing(boxes);
        for (int i = 0; i < race_rounds; ++i) {
          Box value = std::make_unique<int>(i);
          dawdle(jitter(i + 3));
          for (int tries = 1; !try_with_timeout(tries * 5us, [&] { boxes.send(std::move(value)); });) ++tries;
        }
      });
      Ints got;
      for (int round = 0, tries = 1;; ++round) {
        const auto received = try_with_timeout(jitter(round) * tries++, [&] { return boxes.recv(); });
        if (!received) continue;
        if (!*received) break;
        got.push_back(***received);
        tries = 1;
      }
      sending.join();
      CHECK(got == first_numbers(race_rounds));
    }
  });
}

TEST_CASE("a send that races a close and a cancel either arrives or throws") {
  on_every_runtime([] {
    for (int round = 0; round < race_rounds; ++round) {
      const channel<int> meeting;
      task<bool> sending = spawn([&] { return !throws([&] { meeting.send(1); }); });
      task<bool> receiving = spawn([&] {
        std::optional<int> value;
        return !throws<cancelled>([&] { value = meeting.recv(); }) && value;
      });
      dawdle(jitter(round) / 8);
      (round % 2 == 0 ? sending : receiving).cancel();
      meeting.close();
      const bool sent = sending.join();
      const bool received = receiving.join();
      CHECK(sent == received);
    }
  });
}

TEST_CASE("a channel may be destroyed the moment a receive returns") {
  on_every_runtime([] {
    for (int round = 0; round < race_rounds; ++round) {
      auto reply = std::make_unique<channel<int>>();
      go([&borrowed = *reply] { borrowed.send(1); });
      const std::optional<int> got = reply->recv();
      reply.reset();
      CHECK(got == 1);
    }
  });
}

TEST_CASE("ordinary threads send to fibers, receive from them and select") {
  on_every_runtime([] {
    const channel<int> there;
    const channel<int> back(2);
    Ints got;
    std::jthread writer([&] {
      const close_guard closing(there);
      for (int i = 0; i < 100; ++i) there.send(i);
    });
    std::jthread reader([&] {
      const auto keep = [&](std::optional<int> value) { return value && (got.push_back(*value), true); };
      while (select(on_recv(back, keep), on_timeout(20us, [] { return true; }))) {
      }
    });
    for (const int value : there) back.send(value);
    back.close();
    blocking([&] { writer.join(), reader.join(); });
    CHECK(got == first_numbers(100));
  });
}

TEST_CASE("a fiber whose channel is always ready still gives way") {
  on_one_processor([] {
    const channel<int> loop(1);
    const task<> busy = spawn([&] {
      for (;;) loop.send(1), loop.recv();
    });
    sleep_for(2ms);
    CHECK(!busy.done());
  });
}

TEST_CASE("select runs the ready case and returns what its handler returns") {
  on_one_processor([] {
    const channel<int> idle;
    const channel<std::string> words(1);
    const auto attempt = [&] {
      return select(on_recv(idle, [](std::optional<int>) { return std::string("idle"); }),
                    on_send(words, "word", [] { return "sent"; }),
                    on_recv(words, [](std::optional<std::string> word) { return *std::move(word); }));
    };
    CHECK(attempt() == "sent");
    CHECK(attempt() == "word");
    int target = 0;
    CHECK(&select(otherwise([&]() -> int& { return target; })) == &target);
  });
}

TEST_CASE("select is fair among the ready cases, however the idle ones lie between them") {
  on_one_processor([] {
    const std::array<channel<int>, 5> sources;
    for (const std::size_t ready : {0U, 1U, 4U}) sources.at(ready).close();
    std::array<int, 5> wins{};
    for (int i = 0; i < 9000; ++i) select(on_recv_any(sources, [&](std::size_t at, auto) { ++wins.at(at); }));
    for (const std::size_t ready : {0U, 1U, 4U}) CHECK(std::abs(wins.at(ready) - 3000) < 300);
  });
}

TEST_CASE("a send case that loses keeps its value, and one on a closed channel throws") {
  on_one_processor([] {
    const channel<Box> boxes;
    const channel<int> numbers;
    Box value = std::make_unique<int>(1);
    go([numbers] { numbers.send(1); });
    const auto offer = [&] { select(on_send(boxes, std::move(value), ignore), on_recv(numbers, ignore)); };
    offer();
    CHECK(boxes.try_recv().empty());
    go([boxes] { boxes.close(); });
    CHECK(throws<channel_closed>(offer));
    CHECK(value != nullptr);
  });
}

TEST_CASE("the shortest timeout wins, never early, and only if nothing is ready") {
  on_one_processor([] {
    const channel<int> numbers(1);
    const auto attempt = [&](auto timeout) {
      return select(on_timeout(1h, [] { return 'l'; }), on_timeout(timeout, [] { return 's'; }),
                    on_recv(numbers, [](auto) { return 'r'; }));
    };
    const auto start = now();
    CHECK(attempt(2ms) == 's');
    CHECK(now() - start >= 2ms);
    CHECK(attempt(-1s) == 's');
    numbers.send(1);
    CHECK(attempt(0s) == 'r');
  });
}

TEST_CASE("when switches a case off, and a select with none left can still be interrupted") {
  on_one_processor([] {
    const channel<int> numbers(1);
    numbers.send(1);
    CHECK(select(when(false, on_recv(numbers, [](auto) { return false; })), otherwise([] { return true; })));
    CHECK(select(when(true, on_recv(numbers, [](auto) { return true; })), otherwise([] { return false; })));
    CHECK(!try_with_timeout(1ms, [] { select(when(false, otherwise(ignore))); }));
    CHECK(!try_with_timeout(1ms, [] { select(on_recv_any(std::vector<channel<int>>(), ignore)); }));
  });
}

TEST_CASE("a select does not meet itself on a rendezvous") {
  on_one_processor([] {
    const channel<int> meeting;
    CHECK(select(on_send(meeting, 1, [] { return false; }), on_recv(meeting, [](auto) { return false; }),
                 on_timeout(1ms, [] { return true; })));
  });
}

TEST_CASE("select over a run-time list says which channel gave the value") {
  on_every_runtime([] {
    const std::vector<channel<std::size_t>> sources(50);
    const task<> sending = spawn([&] {
      for (std::size_t at = 0; at < sources.size(); ++at) sources[at].send(at);
    });
    for (std::size_t turn = 0; turn < sources.size(); ++turn) {
      select(on_recv_any(sources, [&](std::size_t at, std::optional<std::size_t> value) {
        CHECK(at == turn);
        CHECK(value == turn);
      }));
    }
  });
}

TEST_CASE("selects on both sides of shared channels pass each value exactly once, whatever times out") {
  on_every_runtime([] {
    const channel<int> left;
    const channel<int> right(1);
    const channel<int> seen(4 * static_cast<std::size_t>(race_rounds));
    task_group senders;
    task_group receivers;
    for (int id = 0; id < 4; ++id) {
      senders.go([&, id] {
        for (int value = id * race_rounds; value < (id + 1) * race_rounds;) {
          const auto next = [&] { ++value; };
          select(on_send(left, value, next), on_send(right, value, next), on_timeout(jitter(value) + 1us, ignore));
        }
      });
      receivers.go([&] {
        const auto keep = [&](std::optional<int> value) { CHECK(seen.try_send(*value)); };
        for (;;) select(on_recv(right, keep), on_recv(left, keep), on_timeout(20us, ignore));
      });
    }
    senders.wait();
    receivers.cancel();
    receivers.wait();
    if (const auto last = right.try_recv()) seen.send(*last);
    seen.close();
    const Ints got = sorted(drain(seen));
    CHECK(got == first_numbers(4 * race_rounds));
  });
}

TEST_CASE("a timer ticks once, never early, and not after a stop") {
  on_one_processor([] {
    const auto start = now();
    timer alarm(2ms);
    alarm.wait();
    CHECK(now() - start >= 2ms);
    CHECK(!alarm.try_wait());
    CHECK(!alarm.stop());
    CHECK(!alarm.reset(0s));
    CHECK(alarm.stop());
    CHECK(select(on_tick(alarm, [] { return false; }), on_timeout(1ms, [] { return true; })));
  });
}

TEST_CASE("a reset reaches a fiber that already waits, in both directions") {
  on_one_processor([] {
    timer alarm;
    task<> waiting = spawn([&] { alarm.wait(); });
    settle();
    alarm.reset(1h);
    settle();
    CHECK(!waiting.done());
    alarm.reset(1ms);
    waiting.join();

    alarm.reset(20ms);
    waiting = spawn([&] { alarm.wait(); });
    settle();
    const bool in_time = alarm.reset(1h);
    sleep_for(25ms);
    CHECK(waiting.done() != in_time);
  });
}

TEST_CASE("a timer that is reset just as it fires leaves no stale tick") {
  on_every_runtime([] {
    for (int round = 0; round < race_rounds; ++round) {
      timer alarm(20us);
      task<bool> waiting = spawn([&] { return !throws<cancelled>([&] { alarm.wait(); }); });
      dawdle(jitter(round));
      const bool replaced = alarm.reset(1h);
      waiting.cancel();
      const bool ticked = waiting.join();
      CHECK(ticked != replaced);
      CHECK(!alarm.try_wait());
    }
  });
}

TEST_CASE("a ticker keeps its period, and merges the ticks that were missed") {
  on_one_processor([] {
    const auto start = now();
    ticker beat(1ms);
    for (int tick = 1; tick <= 5; ++tick) {
      select(on_tick(beat, ignore));
      CHECK(now() - start >= tick * 1ms);
    }
    sleep_for(10ms);
    const auto woke = now();
    int ticks = 0;
    while (beat.try_wait()) ++ticks;
    CHECK(ticks >= 1);
    CHECK(ticks <= 2 + (now() - woke) / 1ms);
    CHECK(beat.stop());
    CHECK(!try_with_timeout(3ms, [&] { beat.wait(); }));
    CHECK(throws([&] { beat.reset(0s); }));
  });
}
