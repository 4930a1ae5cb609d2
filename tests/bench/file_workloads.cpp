#include "tests/bench/file_workloads.hpp"

#include <ramie/fs.hpp>
#include <ramie/ramie.hpp>

int main(int argc, char** argv) {
  constexpr auto open = [](const char* path) { return ramie::fs::open(path); };
  return ramie::run([&] { return bench::time_file_workload<open>(argc, argv); });
}
