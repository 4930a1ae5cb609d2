// The workloads of peers/go/workloads/files.go.
#include <cstdlib>
#include <ramie/fs.hpp>
#include <ramie/ramie.hpp>
#include <vector>

#include "tests/bench/workload.hpp"

namespace {

namespace fs = ramie::fs;

constexpr std::size_t block_size = 4096;
constexpr std::size_t blocks = 1024;

fs::file open_file() {
  const char* path = std::getenv("WORKLOAD_FILE");
  return fs::open(path != nullptr ? path : "");
}

void read_block(const fs::file& file, std::size_t turn, std::vector<std::byte>& buffer) {
  const std::size_t block = turn * 7 % blocks;
  bench::expect(file.read_at(block * block_size, buffer) == buffer.size() &&
                buffer[0] == static_cast<std::byte>(block));
}

template <std::size_t size>
void read_blocks() {
  const fs::file file = open_file();
  std::vector<std::byte> buffer(size);
  for (std::size_t turn = 0; turn < bench::operations; ++turn) read_block(file, turn, buffer);
}

void open_read_close() {
  std::vector<std::byte> buffer(block_size);
  for (std::size_t turn = 0; turn < bench::operations; ++turn) read_block(open_file(), turn, buffer);
}

}  // namespace

int main(int argc, char** argv) {
  return ramie::run([&] {
    return bench::time_workload(
        argc, argv,
        {{"read-64", read_blocks<64>}, {"read-4k", read_blocks<block_size>}, {"open-read-close", open_read_close}});
  });
}
