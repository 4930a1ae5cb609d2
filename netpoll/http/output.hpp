// The bytes on their way to one client. Replies gather in a borrowed buffer, so that a batch of pipelined requests
// costs one write. They leave when the buffer is full, before the connection waits for input, and when a handler waits
// for anything at all. That last moment allows no waiting, so release() starts a task that sends them meanwhile.
//
// The buffer belongs to whoever holds the Turn, or else to that task. A handler may lend its response to a child fiber
// and then wait, so that release() runs beside the child's write: `taken_` settles which of them goes first.
#pragma once

#include <atomic>
#include <cstdint>
#include <ramie/borrowed_buffer.hpp>
#include <ramie/http/serve.hpp>
#include <ramie/task.hpp>
#include <string_view>
#include <system_error>

namespace ramie::http {

class Output {
 public:
  /// The right to write. Its calls throw std::system_error if the connection fails, stalls, or is interrupted.
  class Turn {
   public:
    explicit Turn(Output& output) : output_(output) {
      // Pairs with the release in ~Turn and in release().
      if (output.taken_.exchange(true, std::memory_order_acquire)) [[unlikely]]
        output.wait_for_turn();
      if (output.sender_) [[unlikely]]
        output.join_sender();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { output_.taken_.store(false, std::memory_order_release); }

    Turn& operator<<(std::string_view text) {
      if (text.size() < output_.room()) [[likely]] {
        output_.end_ += text.copy(output_.end_, text.size());
      } else {
        output_.append_slowly(text);
      }
      return *this;
    }

    /// Throws also if the file cannot be read, or ends too soon.
    void append_file(const fs::file& source, std::uint64_t offset, std::uint64_t count) {
      output_.append_file(source, offset, count);
    }
    void flush() { output_.flush(); }
    /// Flushes unless the caller is the connection's own fiber, as only that one's waits are seen.
    void flush_if_lent();

   private:
    Output& output_;
  };

  Output(transport& peer, limits::duration timeout) noexcept;

  /// Needs no Turn while no handler runs.
  void flush();
  /// For detail::BeforeWait.
  void release() noexcept;
  /// Whether a write has failed, so that nothing more can be sent. For the holder of the last Turn.
  [[nodiscard]] bool failed() const noexcept { return !sender_ && failure_; }

 private:
  [[nodiscard]] std::size_t room() const noexcept { return static_cast<std::size_t>(limit_ - end_); }
  void wait_for_turn();
  void join_sender();
  void make_room();
  void append_slowly(std::string_view text);
  void append_file(const fs::file& source, std::uint64_t offset, std::uint64_t count);
  std::error_code send(std::string_view behind = {});
  template <class Write>
  std::size_t write_patiently(std::error_code& error, const Write& write);
  void throw_if_failed() const;

  transport& peer_;
  limits::duration timeout_;
  const detail::Fiber* owner_;
  borrowed_buffer buffer_;
  // The unsent bytes, and the end of the room behind them. All are null without a buffer.
  char* begin_ = nullptr;
  char* end_ = nullptr;
  char* limit_ = nullptr;
  std::error_code failure_;
  std::atomic<bool> taken_ = false;
  task<> sender_;  // Last, so that it ends before the rest does.
};

}  // namespace ramie::http
