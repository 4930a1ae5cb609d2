#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace ramie::detail {

template <class Signature>
class FunctionRef;

/// A borrowed function object: what lets a template hand its work to compiled code without allocating.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class F>
    requires(!std::is_same_v<std::remove_cvref_t<F>, FunctionRef> && std::is_invocable_r_v<Result, F&, Arguments...>)
  FunctionRef(F&& f) noexcept  // NOLINT(google-explicit-constructor,bugprone-forwarding-reference-overload)
      : object_(reinterpret_cast<const Erased*>(std::addressof(f))),
        call_([](const Erased* object, Arguments... arguments) -> Result {
          return (*reinterpret_cast<std::remove_reference_t<F>*>(const_cast<Erased*>(object)))(
              std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(object_, std::forward<Arguments>(arguments)...); }

 private:
  struct Erased;

  const Erased* object_;
  Result (*call_)(const Erased*, Arguments...);
};

}  // namespace ramie::detail
