// ramie's side of the workloads that peers/go/workloads defines.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ramie/ramie.hpp>

#include "tests/bench/workload.hpp"

namespace {

using bench::operations;

template <typename Body>
void parallel(int count, const Body& body) {
  ramie::task_group group;
  for (int id = 0; id < count; ++id) group.go([&body, id] { body(id); });
  group.wait();
}

void spawn() {
  for (int batch = 0; batch < operations / 1000; ++batch) parallel(1000, [](int) {});
}

void yield() {
  parallel(10, [](int) {
    for (int i = 0; i < operations / 10; ++i) ramie::yield();
  });
}

void sleep() {
  parallel(20'000, [](int id) {
    for (int i = 0; i < operations / 20'000; ++i) ramie::sleep_for(std::chrono::microseconds(50 + id % 100));
  });
}

void compute() {
  static std::atomic<std::uint64_t> sink;
  parallel(1000, [](int id) {
    auto state = static_cast<std::uint64_t>(id) + 1;
    for (int i = 0; i < operations / 1000 * 100; ++i) {
      state ^= state << 13;
      state ^= state >> 7;
      state ^= state << 17;
    }
    sink += state;
  });
}

}  // namespace

int main(int argc, char** argv) {
  return ramie::run([&] {
    return bench::time_workload(argc, argv,
                                {
                                    {"spawn", spawn},
                                    {"yield", yield},
                                    {"sleep", sleep},
                                    {"compute", compute},
                                });
  });
}
