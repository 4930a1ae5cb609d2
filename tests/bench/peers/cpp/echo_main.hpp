#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <cstdio>
#include <exception>
#include <string>

namespace bench {

/// The command line of every echo peer: PORT BUFFER_BYTES.
inline int echo_main(int argc, char** argv, void (*serve)(std::uint16_t port, std::size_t buffer_size)) try {
  if (argc != 3) {
    fmt::print(stderr, "usage: {} PORT BUFFER_BYTES\n", argv[0]);
    return 2;
  }
  serve(static_cast<std::uint16_t>(std::stoul(argv[1])), std::stoul(argv[2]));
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}: {}\n", argv[0], error.what());
  return 1;
}

}  // namespace bench
