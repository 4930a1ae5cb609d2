// ramie-kv, with Redis's own clients.
#include <doctest/doctest.h>

#include <string>

#include "tests/support/client.hpp"
#include "tests/support/process.hpp"

using namespace ramie::test;

TEST_CASE("ramie-kv serves redis-cli and redis-benchmark, and refuses a huge length") {
  const std::uint16_t port = free_port();
  child server({RAMIE_EXAMPLES "ramie-kv", "--listen", loopback(port)});
  server.wait_until_listening(port);
  const auto cli = [&](std::string_view commands) {
    return run_program({"redis-cli", "-p", std::to_string(port)}, {}, commands).out;
  };
  CHECK(cli("ping\nSET a 41\nINCR a\nGET a\nDEL a b\nGET a\n") == "PONG\nOK\n42\n42\n1\n\n");
  CHECK(
      run_program({"redis-benchmark", "-p", std::to_string(port), "-n", "1600", "-P", "16", "-t", "ping,set,get,incr"})
          .status == 0);
  CHECK(cli("GET counter:__rand_int__\n") == "1600\n");
  {
    const plain_client client(port);
    client.send("*1\r\n$99999999999\r\n");
    CHECK(client.receive(19) == "-ERR Protocol error");
  }
  CHECK(server.stop().status == 0);
}

TEST_CASE("a client that resets, stalls, drips or never ends its line costs ramie-kv only that connection") {
  const std::uint16_t port = free_port();
  child server({RAMIE_EXAMPLES "ramie-kv", "--listen", loopback(port)});
  server.wait_until_listening(port);
  const plain_client stalled(port);
  stalled.send("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$16000000\r\nhalf");
  {
    const plain_client resetting(port);
    resetting.send("PING\r\n*2\r\n$3\r\nGE");
    resetting.reset_on_close();
  }
  const plain_client endless(port);
  const std::string piece(65536, 'x');
  const auto flood = [&] {
    for (int count = 0; count < 4096; ++count) endless.send(piece);
  };
  CHECK_THROWS(flood());

  const plain_client dripping(port);
  for (const char byte : std::string_view("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\na\r\nb\r\nGET k\r\n"))
    dripping.send({&byte, 1});
  CHECK(dripping.receive(15) == "+OK\r\n$4\r\na\r\nb\r\n");
  CHECK(server.stop().status == 0);
}
