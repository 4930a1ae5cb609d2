// A route that takes its connection over and hands it to Beast's WebSocket, which echoes each message.
#include <utility>  // Boost 1.74's Asio uses it without including it.
// The rest may come in any order.
#include <boost/asio/system_executor.hpp>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <ramie/http.hpp>
#include <ramie/ramie.hpp>
#include <string>

#include "command_line.hpp"

namespace {

namespace beast = boost::beast;
namespace http = ramie::http;
using namespace std::chrono_literals;

/// A transport as one of Asio's synchronous streams. A failure leaves Beast as ramie's own exception.
struct sync_stream {
  using executor_type = boost::asio::system_executor;

  static executor_type get_executor() { return {}; }
  void close() const { peer.close(); }

  std::size_t read_some(const auto& buffers, beast::error_code& error) {
    error = {};
    for (const boost::asio::mutable_buffer part : beast::buffers_range_ref(buffers)) {
      if (part.size() == 0) continue;
      const std::size_t size = peer.read_some(std::span(static_cast<char*>(part.data()), part.size()));
      if (size == 0) error = boost::asio::error::eof;
      return size;
    }
    return 0;
  }

  /// A frame's header and payload are joined, so that they share a packet.
  std::size_t write_some(const auto& buffers) {
    const ramie::borrowed_buffer joined = ramie::borrowed_buffer::borrow();
    const std::size_t size = boost::asio::buffer_copy(boost::asio::buffer(joined.data(), joined.size()), buffers);
    peer.write(joined.text().substr(0, size));
    return size;
  }

  std::size_t read_some(const auto& buffers) {
    beast::error_code error;
    const std::size_t size = read_some(buffers, error);
    return error ? throw beast::system_error(error) : size;
  }

  std::size_t write_some(const auto& buffers, beast::error_code& error) {
    error = {};
    return write_some(buffers);
  }

  friend void teardown(beast::role_type, sync_stream& stream, beast::error_code& error) {
    error = {};
    stream.peer.shutdown_write();
  }

  http::transport& peer;
};

void echo_messages(http::request& in, http::response& out) {
  if (!in.wants_upgrade("websocket"))
    return out.set_header("Upgrade", "websocket").send_error(http::status::upgrade_required);
  beast::http::request<beast::http::empty_body> handshake(beast::http::verb::get, "/", 11);
  for (const auto& [name, value] : in.headers())
    handshake.insert({name.data(), name.size()}, {value.data(), value.size()});

  beast::websocket::stream<sync_stream, false> socket(sync_stream{out.take_over()});
  socket.read_message_max(1 << 20);
  const auto echo_one = [&] {
    beast::flat_buffer message;
    beast::error_code error;
    socket.read(message, error);
    socket.text(socket.got_text());
    if (!error) socket.write(message.data(), error);
    return !error;
  };
  beast::error_code refused;
  socket.accept(handshake, refused);
  while (!refused && ramie::try_with_timeout(60s, echo_one).value_or(false)) {
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::string address = "127.0.0.1:8080";
  const auto serve = [&] {
    http::router routes;
    routes.get("/socket", echo_messages);
    ramie::net::tcp_listener listener = ramie::net::listen(address);
    const http::options options{.stop = example::stop_on_signal(), .grace = 1s};
    example::announce(listener.local_endpoint().to_string());
    http::serve(std::move(listener), routes, options);
  };
  return example::run(argc, argv, "Echoes WebSocket messages at /socket.",
                      {example::text("listen", "HOST:PORT", "where to listen", address)}, [&] { ramie::run(serve); });
}
