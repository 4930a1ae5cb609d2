#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <ramie/borrowed_buffer.hpp>
#include <ramie/bytes.hpp>
#include <system_error>
#include <utility>

namespace ramie {

/// How badly a pair of memory streams behaves. In a simulation each choice is drawn from the seed.
struct memory_stream_options {
  /// Bytes in flight in each direction, beyond which a writer waits.
  std::size_t capacity = std::size_t{64} << 10;
  /// Whether reads and writes may move fewer bytes than they could.
  bool short_transfers = true;
  /// Each call that may wait first sleeps for up to this long.
  std::chrono::microseconds max_delay{0};
  /// One transfer in this many resets the connection. With 0, none does.
  std::size_t reset_odds = 0;
};

/// One end of a connection that lives in memory: a ramie::stream, whose calls mean what they mean on a socket.
class memory_stream {
 public:
  /// A closed stream.
  memory_stream() = default;
  [[nodiscard]] static std::pair<memory_stream, memory_stream> pair(const memory_stream_options& options = {});

  std::size_t read_some(mutable_bytes buffer);
  std::size_t read_some(mutable_bytes buffer, std::error_code& error);
  std::optional<std::size_t> try_read_some(mutable_bytes buffer);
  std::optional<std::size_t> try_read_some(mutable_bytes buffer, std::error_code& error);
  borrowed_buffer read_borrowed();
  borrowed_buffer read_borrowed(std::error_code& error);
  std::optional<borrowed_buffer> try_read_borrowed();
  std::optional<borrowed_buffer> try_read_borrowed(std::error_code& error);

  void write(const_bytes data);
  void write(const_bytes data, std::error_code& error);
  std::size_t write_some(const_bytes data);
  std::size_t write_some(const_bytes data, std::error_code& error);
  std::size_t try_write_some(const_bytes data);
  std::size_t try_write_some(const_bytes data, std::error_code& error);

  void shutdown_write();
  void shutdown_write(std::error_code& error);
  void close() noexcept;
  void abort() noexcept;
  [[nodiscard]] bool is_open() const noexcept;

 private:
  class End;
  [[nodiscard]] End& end() const;

  struct Closer {
    void operator()(End* end) const noexcept;
  };
  std::unique_ptr<End, Closer> end_;
};

}  // namespace ramie
