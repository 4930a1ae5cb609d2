// Every atomic of the runtime comes through this alias, so that a model checker can stand in for it.
#pragma once

#include <atomic>

#ifdef RAMIE_MODEL_ATOMIC
#include RAMIE_MODEL_ATOMIC
#else
namespace ramie::detail {
template <class T>
using Atomic = std::atomic<T>;
}  // namespace ramie::detail
#endif

namespace ramie::detail {

inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr auto acquire = std::memory_order_acquire;
inline constexpr auto release = std::memory_order_release;
inline constexpr auto acq_rel = std::memory_order_acq_rel;
inline constexpr auto seq_cst = std::memory_order_seq_cst;

}  // namespace ramie::detail
