// Walking the stack of a suspended context with the compiler's own unwinder.
#pragma once

#include <unwind.h>

#include "arch/context.hpp"

namespace ramie::arch {

/// As _Unwind_Backtrace. The first frame visited is this function's, and the second the one that `frame` returns to.
extern "C" _Unwind_Reason_Code ramie_unwind_from(_Unwind_Trace_Fn visit, void* argument, const Frame* frame) noexcept;

#if defined(__x86_64__)
inline constexpr bool copied_stacks_unwind = true;
#else
/// A return address may be signed together with the place where it lies, or be in a register only.
inline constexpr bool copied_stacks_unwind = false;
#endif

}  // namespace ramie::arch
