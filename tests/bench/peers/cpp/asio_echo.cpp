// Boost.Asio at its quickest: callbacks, a concrete executor type, and one thread without locking.
#include <memory>
#include <utility>

// Boost 1.74 needs <utility> first.
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>

#include "tests/bench/peers/cpp/echo_main.hpp"

namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;
using Acceptor = asio::basic_socket_acceptor<tcp, asio::io_context::executor_type>;

struct Session {
  Socket socket;
  std::size_t buffer_size;
  std::unique_ptr<char[]> buffer = std::make_unique_for_overwrite<char[]>(buffer_size);
};

void receive(std::unique_ptr<Session> session);

void send(std::unique_ptr<Session> session, std::size_t size) {
  Session& self = *session;
  asio::async_write(self.socket, asio::buffer(self.buffer.get(), size),
                    [owner = std::move(session)](error_code error, std::size_t) mutable {
                      if (!error) receive(std::move(owner));
                    });
}

void receive(std::unique_ptr<Session> session) {
  Session& self = *session;
  self.socket.async_read_some(asio::buffer(self.buffer.get(), self.buffer_size),
                              [owner = std::move(session)](error_code error, std::size_t size) mutable {
                                if (!error) send(std::move(owner), size);
                              });
}

void accept(Acceptor& acceptor, std::size_t buffer_size) {
  acceptor.async_accept([&acceptor, buffer_size](error_code error, Socket socket) {
    if (!error) receive(std::make_unique<Session>(Session{std::move(socket), buffer_size}));
    accept(acceptor, buffer_size);
  });
}

void serve(std::uint16_t port, std::size_t buffer_size) {
  asio::io_context context(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  Acceptor acceptor(context, tcp::endpoint(asio::ip::address_v4::loopback(), port));
  acceptor.set_option(tcp::no_delay(true));
  accept(acceptor, buffer_size);
  context.run();
}

}  // namespace

int main(int argc, char** argv) { return bench::echo_main(argc, argv, serve); }
