#include "tests/bench/load/exchange.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>
#include <utility>

#include "tests/support/sockets.hpp"

namespace bench {
namespace {

constexpr auto npos = std::string::npos;

// With the line end of its last field; empty while it is incomplete.
std::string lowercase_head(std::string_view reply) {
  const std::size_t end = reply.find("\r\n\r\n");
  std::string head(end == npos ? "" : reply.substr(0, end + 2));
  for (char& letter : head) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return head;
}

bool is_complete(std::string_view reply) {
  constexpr std::string_view length_field = "\r\ncontent-length:";
  const std::string head = lowercase_head(reply);
  if (head.empty()) return false;
  const std::size_t field = head.find(length_field);
  if (field == npos) throw std::runtime_error("the reply has no Content-Length:\n" + head);
  return reply.size() >= head.size() + 2 + std::stoul(head.substr(field + length_field.size()));
}

std::string ask(std::uint16_t port, std::string_view request) {
  const int fd = posix::connect_to(port);
  posix::set_option(fd, SOL_SOCKET, SO_RCVTIMEO, timeval{.tv_sec = 5});

  // A server may answer while a large request is still on its way, so sending must not hold up receiving.
  std::string reply;
  std::array<char, 65536> block{};
  while (!is_complete(reply)) {
    if (!request.empty()) {
      const ssize_t sent = send(fd, request.data(), request.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent >= 0 || errno != EAGAIN) request.remove_prefix(static_cast<std::size_t>(posix::checked(sent, "send")));
    }
    const ssize_t size = recv(fd, block.data(), block.size(), request.empty() ? 0 : MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN && !request.empty()) continue;
    if (size <= 0) throw std::runtime_error("the first reply is incomplete: " + reply.substr(0, 200));
    reply.append(block.data(), static_cast<std::size_t>(size));
  }
  close(fd);
  return reply;
}

}  // namespace

Exchange::Exchange(std::string_view request, std::size_t depth, std::string reply)
    : depth_(depth), reply_(std::move(reply)) {
  for (std::size_t i = 0; i < depth; ++i) requests_ += request;
}

Exchange Exchange::echo(std::string_view request, std::size_t depth) { return {request, depth, std::string(request)}; }

Exchange Exchange::http(std::string_view request, std::size_t depth, std::string_view body, std::uint16_t port) {
  Exchange exchange(request, depth, ask(port, request));
  const std::string& reply = exchange.reply_;
  if (!reply.starts_with("HTTP/1.1 2") || !reply.ends_with(body)) {
    throw std::runtime_error("the first reply is wrong: " + reply.substr(0, 400));
  }
  const std::string head = lowercase_head(reply);
  if (const std::size_t date = head.find("\r\ndate:"); date != npos) {
    exchange.date_begin_ = date;
    exchange.date_end_ = head.find("\r\n", date + 2);
  }
  return exchange;
}

bool Exchange::matches(std::size_t offset, std::string_view bytes) const {
  if (offset + bytes.size() > replies_size()) return false;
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
