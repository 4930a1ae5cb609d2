#pragma once

#include <doctest/doctest.h>

#include <initializer_list>
#include <string>

#include "tests/model/explorer.hpp"

namespace ramie::model {

/// A bug, and how the scenario must then fail.
struct Seed {
  Bug bug;
  std::string failure;
};

/// Checks that `scenario` never fails as the code stands, and does with each seeded bug.
inline void check(std::size_t deviations, const std::function<void()>& scenario, std::initializer_list<Seed> seeds) {
  CHECK(explore(deviations, scenario) == std::string());
  for (const Seed& seed : seeds) {
    CHECK_MESSAGE(explore(deviations, scenario, seed.bug) == seed.failure, "with a bug in ",
                  std::string(seed.bug.function));
  }
}

}  // namespace ramie::model
