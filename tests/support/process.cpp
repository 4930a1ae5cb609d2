#include "tests/support/process.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <thread>
#include <utility>

#include "tests/support/failure_count.hpp"
#include "tests/support/sockets.hpp"

namespace ramie::test {
namespace {

using posix::checked;

// Output goes to files rather than pipes, so that a child never waits for a reader.
int memory_file(std::string_view contents = {}) {
  const int file = checked(memfd_create("ramie-test", MFD_CLOEXEC), "memfd_create");
  if (!contents.empty()) checked(pwrite(file, contents.data(), contents.size(), 0), "pwrite");
  return file;
}

std::string contents_of(int file) {
  std::string text;
  std::array<char, 4096> block{};
  while (const auto size = checked(pread(file, block.data(), block.size(), std::ssize(text)), "pread")) {
    text.append(block.data(), static_cast<std::size_t>(size));
  }
  return text;
}

std::vector<char*> as_c_array(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Other threads may hold malloc's locks at the fork, so all that exec needs is prepared before it.
std::function<void()> exec_of(const std::vector<std::string>& command, const std::vector<std::string>& additions) {
  std::vector<char*> environment = as_c_array(additions);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::string_view(*entry).find('=') + 1);
    bool replaced = false;
    for (const std::string& addition : additions) replaced = replaced || addition.starts_with(name);
    if (!replaced) environment.insert(environment.end() - 1, *entry);
  }
  return [arguments = as_c_array(command), environment] {
    execvpe(arguments[0], arguments.data(), environment.data());
    std::perror(arguments[0]);
    _exit(127);
  };
}

[[noreturn]] void run_and_exit(const std::function<void()>& body) {
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  const std::size_t failures_before = failed_assertions();
  bool passed = false;
  try {
    body();
    passed = failed_assertions() == failures_before;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  } catch (...) {
    std::cerr << "a required assertion failed, or something unknown was thrown\n";
  }
  std::fflush(nullptr);
  _exit(passed ? EXIT_SUCCESS : EXIT_FAILURE);
}

// A row of these tables reads "N: LOCAL:PORT REMOTE:PORT STATE", where a listener has remote port 0 and state 0A.
bool is_listening(std::uint16_t port) {
  const std::string local = fmt::format(":{:04X} ", port);
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string row; std::getline(table, row);) {
      if (row.find(local) != std::string::npos && row.find(":0000 0A ") != std::string::npos) return true;
    }
  }
  return false;
}

}  // namespace

child::child(const std::vector<std::string>& command, const std::vector<std::string>& environment,
             std::string_view input)
    : child(exec_of(command, environment), input) {}

child::child(const std::function<void()>& body) : child(body, std::string_view()) {}

child::child(const std::function<void()>& body, std::string_view input) : out_(memory_file()), err_(memory_file()) {
  const int in = memory_file(input);
  std::fflush(nullptr);  // Or the child would write our buffered output a second time.
  pid_ = checked(fork(), "fork");
  if (pid_ == 0) {
    dup2(in, STDIN_FILENO);
    dup2(out_, STDOUT_FILENO);
    dup2(err_, STDERR_FILENO);
    run_and_exit(body);
  }
  close(in);
}

child::~child() {
  if (pid_ != 0) {
    send(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(out_);
  close(err_);
}

bool child::running() const {
  siginfo_t ended{};
  return pid_ != 0 && waitid(P_PID, static_cast<id_t>(pid_), &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         ended.si_pid == 0;
}

std::string child::out() const { return contents_of(out_); }

std::string child::err() const { return contents_of(err_); }

void child::wait_until(const std::function<bool()>& condition, std::string_view what) const {
  const auto give_up = std::chrono::steady_clock::now() + patience;
  for (;;) {
    const bool hopeless = !running() || std::chrono::steady_clock::now() > give_up;
    if (condition()) return;
    if (hopeless) throw std::runtime_error(fmt::format("the child did not {}; it wrote:\n{}{}", what, out(), err()));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void child::wait_until_listening(std::uint16_t port) const {
  wait_until([port] { return is_listening(port); }, fmt::format("listen on port {}", port));
}

void child::wait_for_output(std::string_view text) const {
  wait_until([&] { return (out() + err()).find(text) != std::string::npos; }, fmt::format("write \"{}\"", text));
}

void child::send(int signal) const {
  if (pid_ != 0) kill(pid_, signal);
}

outcome child::wait() {
  if (pid_ == 0) throw std::logic_error("the child has been waited for already");
  wait_until([this] { return !running(); }, "end");
  int status = 0;
  checked(waitpid(std::exchange(pid_, 0), &status, 0), "waitpid");
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
          .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
          .out = out(),
          .err = err()};
}

outcome child::stop(int signal) {
  send(signal);
  return wait();
}

outcome run_program(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                    std::string_view input) {
  return child(command, environment, input).wait();
}

outcome run_forked(const std::function<void()>& body) { return child(body).wait(); }

std::uint16_t free_port() {
  const int probe = posix::tcp_socket();
  sockaddr_in address = posix::loopback(0);
  socklen_t size = sizeof address;
  checked(bind(probe, reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(getsockname(probe, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  close(probe);
  return ntohs(address.sin_port);
}

std::string loopback(std::uint16_t port) { return fmt::format("127.0.0.1:{}", port); }

}  // namespace ramie::test
