#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace bench {

/// What the generator sends at once, and the bytes that must come back.
class Exchange {
 public:
  /// `request`, `depth` times over, to a server that returns it.
  static Exchange echo(std::string_view request, std::size_t depth);

  /// The same to an HTTP server, which is asked once now. That reply must have a 2xx status and end with `body`, and
  /// all later ones must equal it in everything but the date.
  static Exchange http(std::string_view request, std::size_t depth, std::string_view body, std::uint16_t port);

  [[nodiscard]] std::string_view requests() const { return requests_; }
  [[nodiscard]] std::size_t depth() const { return depth_; }
  [[nodiscard]] std::size_t replies_size() const { return reply_.size() * depth_; }

  /// Whether `bytes` are right for `offset` in the replies.
  [[nodiscard]] bool matches(std::size_t offset, std::string_view bytes) const;

 private:
  Exchange(std::string_view request, std::size_t depth, std::string reply);

  std::string requests_;
  std::size_t depth_;
  std::string reply_;
  std::size_t date_begin_ = 0;
  std::size_t date_end_ = 0;
};

}  // namespace bench
