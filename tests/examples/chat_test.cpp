// ramie-chat, run as a user runs it.
#include <doctest/doctest.h>

#include <chrono>
#include <string>
#include <thread>

#include "tests/support/client.hpp"
#include "tests/support/process.hpp"

namespace {

using namespace ramie::test;

struct ChatServer {
  explicit ChatServer(const std::string& flag = "--idle-timeout=60")
      : process({RAMIE_EXAMPLES "ramie-chat", "--listen", loopback(port), flag}) {
    process.wait_until_listening(port);
  }

  std::uint16_t port = free_port();
  child process;
};

struct Guest : plain_client {
  Guest(const ChatServer& server, int number) : plain_client(server.port) {
    hears("* you are guest" + std::to_string(number));
  }

  void hears(const std::string& line) const { CHECK(receive(line.size() + 1) == line + '\n'); }
};

}  // namespace

TEST_CASE("ramie-chat gives each line to the others, as text, and says who comes and goes") {
  const ChatServer server;
  const Guest first(server, 1);
  const Guest second(server, 2);
  first.hears("* guest2 joined");
  second.send("hello\r\n\x1b[2Jthere\n");
  first.hears("guest2: hello");
  first.hears("guest2: ?[2Jthere");
  first.send("bye\n");
  first.shutdown_write();
  second.hears("guest1: bye");
  second.hears("* guest1 left");
  CHECK(first.receive(1) == "");
  CHECK(server.process.err() == "");
}

TEST_CASE("ramie-chat drops a guest whose line is too long") {
  const ChatServer server;
  const Guest listener(server, 1);
  const Guest talker(server, 2);
  talker.send(std::string(5000, 'x'));
  listener.hears("* guest2 joined");
  listener.hears("* guest2 sent too long a line");
}

TEST_CASE("ramie-chat drops a silent guest, and never early") {
  const ChatServer server("--idle-timeout=0.1");
  const auto start = std::chrono::steady_clock::now();
  const Guest silent(server, 1);
  CHECK(silent.receive(1) == "");
  CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(100));
}

TEST_CASE("ramie-chat drops a guest that does not read, and the talker carries on") {
  const ChatServer server("--patience=0.1");
  const Guest talker(server, 1);
  const Guest deaf(server, 2);
  talker.hears("* guest2 joined");
  {
    const std::jthread flood([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) talker.send(std::string(4000, 'x') + '\n');
    });
    talker.hears("* guest2 read too slowly");
  }
  const Guest late(server, 3);
  talker.hears("* guest3 joined");
  CHECK(server.process.err() == "");
}
