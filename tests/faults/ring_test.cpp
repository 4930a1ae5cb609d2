// More at once than the queues of a ring hold.

#include <doctest/doctest.h>
#include <liburing.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <ramie/net/unix.hpp>
#include <ramie/run.hpp>
#include <ramie/sleep.hpp>
#include <ramie/task_group.hpp>
#include <string>
#include <vector>

#include "tests/support/fixture.hpp"
#include "tests/support/process.hpp"

namespace ramie::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t socket_count = 4400;  // A ring has room for 256 requests and 4,096 completions.

/// Sockets in connected pairs, each with a fiber that waits to read from it.
class Crowd {
 public:
  template <class Reader>
  explicit Crowd(Reader reader) {
    while (sockets.size() < socket_count) {
      auto [one, other] = net::unix_stream::pair();
      sockets.push_back(std::move(one));
      sockets.push_back(std::move(other));
    }
    std::size_t started = 0;
    for (net::unix_stream& socket : sockets) readers.go([&, reader] { ++started, reader(socket); });
    while (started < socket_count) sleep_for(1ms);
    sleep_for(10ms);
  }

  std::vector<net::unix_stream> sockets;
  task_group readers;
};

/// Has the kernel post every pending event, as it does by itself before Linux 6.13. Tells whether some found no room.
bool overflow_own_ring() {
  for (int fd = 0; fd < 64; ++fd) {
    if (syscall(SYS_io_uring_enter, fd, 0, 0, IORING_ENTER_GETEVENTS, nullptr, 0) != 0) continue;
    for (std::size_t i = 0; i < socket_count; ++i)
      syscall(SYS_io_uring_enter, fd, 0, 0, IORING_ENTER_GETEVENTS, nullptr, 0);
    // On a ring this full, the text is long.
    std::string state(std::size_t{4} << 20, '\0');
    FILE* info = std::fopen(("/proc/self/fdinfo/" + std::to_string(fd)).c_str(), "re");
    state.resize(std::fread(state.data(), 1, state.size(), info));
    std::fclose(info);
    return state.find("user_data", state.find("CqOverflowList")) != std::string::npos;
  }
  return false;
}

/// In a child, on one P that stays with its thread.
void on_one_ring(void (*body)()) {
  const outcome result = run_forked([&] {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < socket_count + 100 || !uring_available()) {
      MESSAGE("skipped: io_uring is refused, or too few descriptors are allowed");
      return;
    }
    const std::size_t descriptors = open_descriptors();
    run({.processors = 1, .poller = poller_kind::uring, .time_slice = 1s}, body);
    CHECK(open_descriptors() == descriptors);
  });
  CHECK_MESSAGE(result.status == 0, result.out, result.err);
}

TEST_CASE("no event is lost when the completion queue overflows, and the sockets work on") {
  on_one_ring([] {
    Crowd crowd([](net::unix_stream& socket) {
      std::array<char, 1> byte{};
      CHECK((socket.read_some(byte) == 1 && byte[0] == 'a'));
      socket.write("b");
      CHECK((socket.read_some(byte) == 1 && byte[0] == 'b'));
    });
    for (net::unix_stream& socket : crowd.sockets) REQUIRE(socket.try_write_some("a") == 1);
    CHECK(overflow_own_ring());
    crowd.readers.wait();
  });
}

TEST_CASE("more polls are removed at once than the submission queue holds") {
  on_one_ring([] {
    Crowd crowd([](net::unix_stream& socket) {
      std::array<char, 1> byte{};
      std::error_code error;
      CHECK(socket.read_some(byte, error) == 0);
      CHECK(error == (socket.is_open() ? std::error_code() : std::make_error_code(std::errc::bad_file_descriptor)));
    });
    // Once its descriptor is known outside, a socket is not shut down. Its peer sees the end when the poll is gone.
    for (std::size_t i = 0; i < socket_count; i += 2) {
      REQUIRE(crowd.sockets[i].native_handle() >= 0);
      crowd.sockets[i].close();
    }
    crowd.readers.wait();
  });
}

}  // namespace
}  // namespace ramie::test
