// A borrowed_buffer of any size. malloc hands large blocks back to the kernel as they are freed, and faulting their
// pages in again costs more than filling them from a socket.
#pragma once

#include <cstddef>
#include <memory>

namespace ramie::detail {

struct LargeBufferReturn {
  void operator()(char* data) const noexcept;

  std::size_t size = 0;
};

class LargeBuffer {
 public:
  LargeBuffer() = default;
  /// Its bytes are indeterminate, and take no memory until they are first written.
  explicit LargeBuffer(std::size_t at_least);

  [[nodiscard]] char* data() const noexcept { return data_.get(); }
  [[nodiscard]] std::size_t size() const noexcept { return data_ ? data_.get_deleter().size : 0; }

 private:
  std::unique_ptr<char, LargeBufferReturn> data_;
};

}  // namespace ramie::detail
