// Has a fault on purpose: it starts jobs faster than the Ps can run them. See docs/diagnosing.md.
#include <chrono>
#include <ramie/ramie.hpp>

using namespace std::chrono_literals;

void resize_image() {
  for (const auto end = ramie::now() + 200us; ramie::now() < end;) {
  }
}

int main() {
  ramie::run([] {
    ramie::task_group jobs;
    for (int batch = 0; batch < 20; ++batch) {
      for (std::size_t i = 0; i < 200 * ramie::processors(); ++i) jobs.go(resize_image);
      ramie::sleep_for(10ms);
    }
    jobs.wait();
  });
}
