// A socket whose descriptor is known outside is never shut down, so its peer sees the close only once no ring holds it.

#include <doctest/doctest.h>
#include <sys/socket.h>

#include <array>
#include <ramie/net.hpp>
#include <ramie/ramie.hpp>

#include "tests/support/fixture.hpp"

namespace ramie::test {
namespace {

using namespace std::chrono_literals;

void wait_in_vain(net::unix_stream& socket) {
  CHECK_FALSE(try_with_timeout(1ms, [&] { return socket.read_borrowed(); }));
}

void check_close_is_seen(std::pair<net::unix_stream, net::unix_stream>& ends) {
  CHECK(ends.first.native_handle() >= 0);
  ends.first.close();
  CHECK(try_with_timeout(5s, [&] { return ends.second.read_borrowed().size(); }) == 0);
}

TEST_CASE("a peer sees the close of a known descriptor whose socket has moved to another P") {
  on_every_poller(2, [] {
    auto ends = net::unix_stream::pair();
    spawn({.processor = 0}, [&] { wait_in_vain(ends.first); }).join();
    spawn({.processor = 1}, [&] {
      for (int i = 0; i < 4; ++i) wait_in_vain(ends.first);
    }).join();
    check_close_is_seen(ends);
  });
}

TEST_CASE("a peer sees the close of a known descriptor whose first thread has given up its P and lives on") {
  on_every_poller(1, [] {
    auto ends = net::unix_stream::pair();
    wait_in_vain(ends.first);
    const thread_guard guard;
    sleep_for(1ms);
    check_close_is_seen(ends);
  });
}

TEST_CASE("a peer sees the close of a known descriptor whose data was read behind the poller's back") {
  on_every_poller(1, [] {
    auto ends = net::unix_stream::pair();
    wait_in_vain(ends.first);
    REQUIRE(ends.second.try_write_some("x") == 1);
    std::array<char, 1> byte{};
    CHECK(recv(ends.first.native_handle(), byte.data(), byte.size(), 0) == 1);
    check_close_is_seen(ends);
  });
}

}  // namespace
}  // namespace ramie::test
