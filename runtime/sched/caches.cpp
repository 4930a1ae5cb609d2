#include "runtime/sched/caches.hpp"

#include <ramie/borrowed_buffer.hpp>

#include "runtime/sched/g_pool.hpp"
#include "runtime/sched/section.hpp"
#include "runtime/stack/stack_pool.hpp"

namespace ramie {

void sched::Caches::drain(StackPool& pool) noexcept {
  GList free_gs;
  gs.spill_to(free_gs, gs.capacity);
  give_back_gs(free_gs);

  StackList free_stacks;
  stacks.spill_to(free_stacks, stacks.capacity);
  pool.give_back(free_stacks);

  while (const char* buffer = buffers.pop()) delete[] buffer;
}

borrowed_buffer borrowed_buffer::borrow() {
  borrowed_buffer buffer;
  if (const sched::Section section; section.p()) buffer.data_ = section.p()->own.caches.buffers.pop();
  if (!buffer.data_) buffer.data_ = new char[capacity];
  buffer.size_ = capacity;
  return buffer;
}

void borrowed_buffer::give_back(char* data) noexcept {
  if (const sched::Section section; section.p() && section.p()->own.caches.buffers.try_push(*data)) return;
  delete[] data;
}

}  // namespace ramie
