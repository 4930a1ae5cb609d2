#pragma once

#include <ramie/task_group.hpp>

namespace bench {

/// Starts `count` fibers and waits for them.
template <typename Body>
void parallel(int count, const Body& body) {
  ramie::task_group group;
  for (int id = 0; id < count; ++id) group.go([&body, id] { body(id); });
  group.wait();
}

}  // namespace bench
