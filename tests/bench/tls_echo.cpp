// The server of peers/go/tls_echo/main.go. Usage: tls_echo ADDRESS CERTIFICATE KEY [stackless]
#include <optional>
#include <ramie/net.hpp>
#include <ramie/ramie.hpp>
#include <ramie/tls.hpp>
#include <system_error>
#include <utility>

namespace {

namespace net = ramie::net;
namespace tls = ramie::tls;

void echo(net::tcp_stream socket, const tls::server_context& context) {
  std::error_code error;
  tls::stream peer = tls::accept(std::move(socket), context, error);
  while (!error) {
    const ramie::borrowed_buffer data = peer.read_borrowed(error);
    if (!data) break;
    peer.write(data, error);
  }
}

struct EchoSession {
  tls::stream peer;

  [[nodiscard]] net::tcp_stream& socket() { return peer.socket(); }

  std::optional<net::idle> resume() {
    while (const std::optional<ramie::borrowed_buffer> data = peer.try_read_borrowed()) {
      if (data->empty()) return std::nullopt;
      peer.write(*data);
    }
    return net::idle{};
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 && argc != 5) return 2;
  ramie::run([&] {
    const tls::server_context context(argv[2], argv[3]);
    const auto serve = [&](auto handler) {
      net::serve(net::listen(argv[1]), handler, {.on_error = [](const auto&) {}});
    };
    if (argc == 4) return serve([&](net::tcp_stream socket) { echo(std::move(socket), context); });
    serve([&](net::tcp_stream socket) { return EchoSession{tls::accept(std::move(socket), context)}; });
  });
}
