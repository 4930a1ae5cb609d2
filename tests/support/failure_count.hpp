#pragma once

#include <cstddef>

namespace ramie::test {

/// How many assertions have failed in the current test case, on any thread.
std::size_t failed_assertions();

}  // namespace ramie::test
