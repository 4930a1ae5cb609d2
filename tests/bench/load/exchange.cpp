#include "tests/bench/load/exchange.hpp"

#include <algorithm>
#include <utility>

namespace bench {

Exchange::Exchange(std::string_view request, std::string reply, std::size_t depth)
    : request_size_(request.size()), reply_(std::move(reply)) {
  for (std::size_t i = 0; i < depth; ++i) requests_ += request;
  if (const std::size_t date = reply_.find(any_date); date != std::string::npos) {
    date_begin_ = date;
    date_end_ = date + any_date.size();
  }
}

bool Exchange::matches(std::size_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    offset %= reply_.size();
    const bool in_date = date_begin_ <= offset && offset < date_end_;
    const std::size_t boundary = offset < date_begin_ ? date_begin_ : in_date ? date_end_ : reply_.size();
    const std::size_t size = std::min(bytes.size(), boundary - offset);
    if (!in_date && reply_.compare(offset, size, bytes.substr(0, size)) != 0) return false;
    bytes.remove_prefix(size);
    offset += size;
  }
  return true;
}

}  // namespace bench
