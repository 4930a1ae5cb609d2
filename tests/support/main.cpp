// doctest's runner and main(), compiled once for every test program.
//
// Its signal handlers stay off: the runtime installs its own, and tests that crash a child want the real signal.
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

#include "tests/support/failure_count.hpp"

int main(int argc, char** argv) {
  std::cout << std::unitbuf;  // A program that is ended for its time limit must have told of its failures so far.
  return doctest::Context(argc, argv).run();
}

// The counter is visible only beside doctest's implementation.
std::size_t ramie::test::failed_assertions() {
  return static_cast<std::size_t>(doctest::detail::g_cs->numAssertsFailedCurrentTest_atomic.load());
}
