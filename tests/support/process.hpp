// Other processes for tests: real programs, and forked copies of the test that may crash or restrict themselves.
// Everything here blocks the calling thread, and gives up with an exception after `patience`.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ramie::test {

inline constexpr std::chrono::seconds patience{60};

/// How a process ended, and what it wrote.
struct outcome {
  int status = -1;  ///< The exit status, or -1 if a signal ended it.
  int signal = 0;   ///< The signal that ended it, or 0.
  std::string out;
  std::string err;
};

/// A child process whose output is captured. It is killed when the object dies.
class child {
 public:
  /// Starts a program, looked up in PATH, with `environment` ("NAME=value") added to ours and `input` as its standard
  /// input. A program that cannot start ends with status 127.
  explicit child(const std::vector<std::string>& command, const std::vector<std::string>& environment = {},
                 std::string_view input = {});

  /// Forks and runs `body`. The status is 0, or 1 if an assertion fails or an exception escapes; the reason is then in
  /// the output. Call it outside `run`.
  explicit child(const std::function<void()>& body);

  child(const child&) = delete;
  child& operator=(const child&) = delete;
  ~child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running() const;

  /// What it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

  /// Waits until a TCP socket listens on `port`, without connecting to it. Throws if the child ends first.
  void wait_until_listening(std::uint16_t port) const;

  /// Waits until `text` is in its standard output or error. Throws if the child ends first.
  void wait_for_output(std::string_view text) const;

  void send(int signal) const;
  outcome wait();
  outcome stop(int signal = SIGTERM);

 private:
  child(const std::function<void()>& body, std::string_view input);
  void wait_until(const std::function<bool()>& condition, std::string_view what) const;

  int out_;
  int err_;
  pid_t pid_ = 0;  // 0 once reaped.
};

/// Runs a program to its end.
outcome run_program(const std::vector<std::string>& command, const std::vector<std::string>& environment = {},
                    std::string_view input = {});

/// Runs `body` in a forked child to its end.
outcome run_forked(const std::function<void()>& body);

/// A TCP port that nothing uses on 127.0.0.1.
std::uint16_t free_port();

/// "127.0.0.1:PORT".
std::string loopback(std::uint16_t port);

}  // namespace ramie::test
