// doctest's runner and main(), compiled once for every test program.
//
// Its signal handlers stay off: the runtime installs its own, and tests that crash a child want the real signal.
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include "tests/support/failure_count.hpp"

// The counter is visible only beside doctest's implementation.
std::size_t ramie::test::failed_assertions() {
  return static_cast<std::size_t>(doctest::detail::g_cs->numAssertsFailedCurrentTest_atomic.load());
}
