#pragma once

#include <cstddef>
#include <memory>
#include <ramie/borrowed_buffer.hpp>
#include <ramie/detail/find_byte.hpp>
#include <span>
#include <string>
#include <string_view>

namespace ramie::detail {

/// Bytes that were read and are not yet consumed, in one piece: in a borrowed buffer, or on the heap if they do not
/// fit or come in bulk. Each byte is moved and searched a bounded number of times on average, however the bytes arrive.
class InputBuffer {
 public:
  InputBuffer() = default;
  InputBuffer(InputBuffer&& other) noexcept { swap(other); }
  InputBuffer& operator=(InputBuffer other) noexcept {
    swap(other);
    return *this;
  }
  ~InputBuffer() = default;

  [[nodiscard]] std::string_view bytes() const noexcept { return bytes_; }

  /// Consumes up to `count` bytes. They stay where they are until room() or restart().
  std::string_view take(std::size_t count) noexcept {
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(taken.size());
    searched_ = 0;
    return taken;
  }

  /// As string_view::find, but a search for the same delimiter goes on where the last one failed.
  std::size_t find(std::string_view delimiter);
  /// The same for the usual case, in line. It may miss a delimiter that find() finds.
  [[nodiscard]] std::size_t find_quickly(char delimiter) const noexcept {
    return searched_ == 0 ? find_byte(bytes_, delimiter) : std::string_view::npos;
  }

  /// Frees the memory, and holds the bytes of `fresh`.
  void restart(borrowed_buffer fresh = {}) noexcept;

  /// Space to read into, at least a quarter of the memory held. commit() appends its first `count` bytes.
  std::span<char> room();
  void commit(std::size_t count) noexcept { bytes_ = {bytes_.data(), bytes_.size() + count}; }

 private:
  void relocate(std::size_t capacity);
  void swap(InputBuffer& other) noexcept;

  std::string_view bytes_;
  std::span<char> memory_;  // That of `small_` or `large_`.
  borrowed_buffer small_;
  std::unique_ptr<char[]> large_;
  std::size_t searched_ = 0;  // No `searched_for_` starts before this offset in `bytes_`.
  std::string searched_for_;
};

}  // namespace ramie::detail
