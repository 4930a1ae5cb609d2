// The server of peers/go/tls_echo/main.go. Usage: tls_echo ADDRESS CERTIFICATE KEY
#include <ramie/net.hpp>
#include <ramie/ramie.hpp>
#include <ramie/tls.hpp>
#include <system_error>
#include <utility>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  ramie::run([&] {
    const ramie::tls::server_context context(argv[2], argv[3]);
    ramie::net::serve(ramie::net::listen(argv[1]), [&](ramie::net::tcp_stream socket) {
      std::error_code error;
      ramie::tls::stream peer = ramie::tls::accept(std::move(socket), context, error);
      while (!error) {
        const ramie::borrowed_buffer data = peer.read_borrowed(error);
        if (!data) break;
        peer.write(data, error);
      }
    });
  });
}
