// A server with a table of a hundred routes. Usage: http_routes HOST:PORT
#include <fmt/core.h>

#include <ramie/http.hpp>
#include <ramie/ramie.hpp>

int main(int argc, char** argv) {
  namespace http = ramie::http;
  if (argc != 2) return 2;
  http::router routes;
  for (int i = 0; i < 100; ++i) {
    routes.get(fmt::format("/api/v1/resource{}/{{id}}", i),
               [](http::request& in, http::response& out) { out.send(in.param("id"), "text/plain"); });
  }
  ramie::run([&] { http::serve(ramie::net::listen(argv[1]), routes); });
}
