// One conformance suite over every stream type, then what only TLS has. To add a type, give it a Kind.
#include <unistd.h>

#include <filesystem>
#include <ramie/net.hpp>
#include <ramie/ramie.hpp>
#include <ramie/stream.hpp>
#include <ramie/tls.hpp>
#include <string>
#include <utility>

#include "tests/support/fixture.hpp"
#include "tests/support/process.hpp"

namespace {

using namespace ramie;
using namespace ramie::test;
using namespace std::chrono_literals;

/// A self-signed certificate for one name.
struct Certificate {
  explicit Certificate(const std::string& name)
      : file(std::filesystem::temp_directory_path() / fmt::format("ramie-{}-{}.pem", getpid(), name)),
        key(file + ".key") {
    REQUIRE(run_program({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=" + name, "-addext",
                         "subjectAltName=DNS:" + name, "-out", file, "-keyout", key})
                .status == 0);
  }
  ~Certificate() {
    unlink(file.c_str());
    unlink(key.c_str());
  }

  std::string file;
  std::string key;
};

const Certificate& usual() {
  static const Certificate certificate("localhost");
  return certificate;
}

struct Tcp {
  static std::pair<net::tcp_stream, net::tcp_stream> pair() {
    net::tcp_listener listener = net::listen("127.0.0.1:0");
    net::tcp_stream client = net::connect(listener.local_endpoint());
    return {std::move(client), listener.accept()};
  }
};

struct Unix {
  static auto pair() { return net::unix_stream::pair(); }
};

struct Handshake {
  Handshake(const tls::server_context& serving, const tls::client_options& asking, std::string_view host) {
    auto sockets = Tcp::pair();
    auto accepting = spawn([&] { server = tls::accept(std::move(sockets.second), serving, server_error); });
    client = tls::connect(std::move(sockets.first), host, tls::client_context(asking), client_error);
    accepting.join();
  }

  tls::stream client, server;
  std::error_code client_error, server_error;
};

struct Tls {
  static std::pair<tls::stream, tls::stream> pair() {
    Handshake both({usual().file, usual().key}, {.ca_file = usual().file}, "localhost");
    return {std::move(both.client), std::move(both.server)};
  }
};

template <class Kind>
void with_pair(auto body) {
  usual();
  on_every_runtime([&] {
    auto [near, far] = Kind::pair();
    static_assert(stream<decltype(near)>);
    body(near, far);
  });
}

std::string pattern(std::size_t size) {
  std::string text;
  for (std::size_t i = 0; text.size() < size; ++i) text += std::to_string(i);
  return text.substr(0, size);
}

TEST_CASE_TEMPLATE("one fiber writes while another reads, and a half-close is passed on", Kind, Tcp, Unix, Tls) {
  const std::string text = pattern(1 << 20);
  with_pair<Kind>([&](auto& near, auto& far) {
    task_group group;
    group.go([&] {
      while (const borrowed_buffer data = far.read_borrowed()) far.write(data);
      far.close();
    });
    group.go([&] {
      near.write(text);
      near.shutdown_write();
    });
    buffered_reader in(near);
    CHECK((in.read_exact(text.size()) == text));
    CHECK(in.at_end());
    group.wait();
  });
}

TEST_CASE_TEMPLATE("an interrupted line keeps its bytes, and limits hold", Kind, Tcp, Unix, Tls) {
  with_pair<Kind>([](auto& near, auto& far) {
    buffered_reader in(far);
    near.write("hel");
    CHECK(!try_with_timeout(2ms, [&] { return in.read_line(); }));
    {
      buffered_writer out(near);
      out.write("lo\r\na--");
      out.write("b\nrest");
    }
    near.shutdown_write();
    std::error_code error;
    CHECK(!in.read_line(4, error));
    CHECK((error == stream_errc::too_long));
    CHECK((in.read_line(5) == "hello"));
    CHECK((in.read_until("--") == "a"));
    CHECK((in.read_line() == "b"));
    CHECK(!in.read_line(100, error));
    CHECK((error == stream_errc::unexpected_end));
    CHECK(in.buffered() == "rest");
  });
}

TEST_CASE_TEMPLATE("writing goes on where a full socket stopped it", Kind, Tcp, Unix, Tls) {
  const std::string text = pattern(16 << 20);
  with_pair<Kind>([&](auto& near, auto& far) {
    std::string_view rest = text;
    while (const std::size_t count = near.try_write_some(rest)) rest.remove_prefix(count);
    const std::size_t total = text.size() - rest.size() + 100'000;
    auto writing = spawn([&] { near.write(rest.substr(0, 100'000)); });
    CHECK((buffered_reader(far).read_exact(total) == std::string_view(text).substr(0, total)));
    writing.join();
  });
}

TEST_CASE_TEMPLATE("close wakes a reader, and writing to a closed peer is an error", Kind, Tcp, Unix, Tls) {
  with_pair<Kind>([](auto& near, auto& far) {
    std::error_code error;
    auto reading = spawn([&] { far.read_borrowed(error); });
    sleep_for(1ms);
    far.close();
    reading.join();
    CHECK((error == std::errc::bad_file_descriptor));
    CHECK(near.read_borrowed().empty());
    CHECK_THROWS_AS(for (;;) near.write("more"), std::system_error);
  });
}

TEST_CASE("a TLS stream that is cut short is an error") {
  with_pair<Tls>([](tls::stream& near, tls::stream& far) {
    near.socket().shutdown_write();
    std::error_code error;
    far.read_borrowed(error);
    CHECK((error == tls::errc::truncated));
  });
}

TEST_CASE("chains and names are checked, SNI and ALPN choose, and certificates reload") {
  const Certificate& first = usual();
  const Certificate other("other.test");
  run([&] {
    const tls::server_context server(
        {.identities = {{first.file, first.key}, {other.file, other.key}}, .protocols = {"b", "a"}});
    CHECK((Handshake(server, {.ca_file = other.file}, "localhost").client_error == tls::errc::bad_certificate));
    CHECK((Handshake(server, {.ca_file = first.file}, "wrong.test").client_error == tls::errc::bad_certificate));
    CHECK((Handshake(server, {.ca_file = first.file}, "127.0.0.1").client_error == tls::errc::bad_certificate));
    CHECK(Handshake(server, {.ca_file = other.file, .protocols = {"a", "b"}}, "other.test").client.protocol() == "b");

    const tls::server_context strict({.identities = {{first.file, first.key}}, .client_ca_file = other.file});
    CHECK((Handshake(strict, {.ca_file = first.file}, "localhost").server_error == tls::errc::protocol));
    const tls::client_options known{.ca_file = first.file, .identity = {{other.file, other.key}}};
    CHECK(Handshake(strict, known, "localhost").server.peer_subject() == "CN=other.test");

    const Certificate renewed("other.test");  // Overwrites the files.
    CHECK((Handshake(server, {.ca_file = renewed.file}, "other.test").client_error == tls::errc::bad_certificate));
    server.reload();
    CHECK(!Handshake(server, {.ca_file = renewed.file}, "other.test").client_error);
  });
}

TEST_CASE("TLS 1.2 and 1.3 work with openssl s_client and s_server") {
  const Certificate& own = usual();
  for (const std::string version : {"-tls1_2", "-tls1_3"}) {
    const std::uint16_t port = free_port();
    const child server(
        {"openssl", "s_server", version, "-rev", "-accept", loopback(port), "-cert", own.file, "-key", own.key});
    server.wait_until_listening(port);
    run([&] {
      tls::stream peer =
          tls::connect(net::connect(loopback(port)), "localhost", tls::client_context({.ca_file = own.file}));
      peer.write("abc\n");
      CHECK((buffered_reader(peer).read_line() == "cba"));

      net::tcp_listener listener = net::listen("127.0.0.1:0");
      auto serving = spawn([&] { tls::accept(listener.accept(), {own.file, own.key}).write("hello"); });
      const outcome client = blocking([&] {
        return run_program({"openssl", "s_client", version, "-quiet", "-verify_return_error", "-CAfile", own.file,
                            "-connect", listener.local_endpoint().to_string()});
      });
      serving.join();
      CHECK(client.out == "hello");
      CHECK(client.status == 0);
    });
  }
}

}  // namespace
