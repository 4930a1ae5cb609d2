// The workloads of peers/go/workloads that Boost.Fiber can run, on one thread and with pooled stacks.
#include <boost/fiber/buffered_channel.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/mutex.hpp>
#include <boost/fiber/operations.hpp>
#include <boost/fiber/pooled_fixedsize_stack.hpp>
#include <boost/fiber/unbuffered_channel.hpp>
#include <mutex>
#include <vector>

#include "tests/bench/workload.hpp"

namespace {

namespace fibers = boost::fibers;
using bench::operations;

template <typename Body>
void parallel(int count, Body body) {
  static fibers::pooled_fixedsize_stack stacks(32768);
  std::vector<fibers::fiber> started;
  started.reserve(static_cast<std::size_t>(count));
  for (int id = 0; id < count; ++id) started.emplace_back(std::allocator_arg, stacks, body, id);
  for (fibers::fiber& fiber : started) fiber.join();
}

void spawn() {
  for (int batch = 0; batch < operations / 1000; ++batch) parallel(1000, [](int) {});
}

void yield() {
  parallel(10, [](int) {
    for (int i = 0; i < operations / 10; ++i) boost::this_fiber::yield();
  });
}

void pingpong() {
  fibers::unbuffered_channel<int> ping;
  fibers::unbuffered_channel<int> pong;
  parallel(2, [&](int id) {
    for (int i = 0; i < operations; ++i) {
      if (id == 0) {
        ping.push(i);
        pong.value_pop();
      } else {
        pong.push(ping.value_pop());
      }
    }
  });
}

void mpmc() {
  fibers::buffered_channel<int> channel(128);
  parallel(8, [&](int id) {
    for (int i = 0; i < operations / 4; ++i) {
      if (id % 2 == 0) {
        channel.push(i);
      } else {
        channel.value_pop();
      }
    }
  });
}

void mutex() {
  fibers::mutex lock;
  int count = 0;
  parallel(100, [&](int) {
    for (int i = 0; i < operations / 100; ++i) {
      const std::lock_guard held(lock);
      ++count;
      if (i % 64 == 0) boost::this_fiber::yield();
    }
  });
}

void sleep() {
  parallel(20'000, [](int id) {
    for (int i = 0; i < operations / 20'000; ++i)
      boost::this_fiber::sleep_for(std::chrono::microseconds(50 + id % 100));
  });
}

}  // namespace

int main(int argc, char** argv) {
  return bench::time_workload(
      argc, argv,
      {{"spawn", spawn}, {"yield", yield}, {"pingpong", pingpong}, {"mpmc", mpmc}, {"mutex", mutex}, {"sleep", sleep}});
}
