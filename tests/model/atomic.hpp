// What RAMIE_MODEL_ATOMIC names: an atomic of the same size as the real one, whose every access the explorer decides.
#pragma once

#include <cstring>
#include <functional>

#include "tests/model/memory.hpp"

namespace ramie::detail {

template <class T>
class Atomic {
  using Order = std::memory_order;
  using Site = model::Site;

 public:
  constexpr Atomic() noexcept = default;
  constexpr Atomic(T value) noexcept : value_(value) {}
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;
  ~Atomic() = default;

  [[nodiscard]] T load(Order order = Order::seq_cst, Site site = Site::current()) const noexcept {
    return from_word(model::load(cell(), order, site));
  }

  void store(T value, Order order = Order::seq_cst, Site site = Site::current()) noexcept {
    model::store(cell(), to_word(value), order, site);
  }

  T exchange(T value, Order order = Order::seq_cst, Site site = Site::current()) noexcept {
    return apply([](T /*old*/, T fresh) { return fresh; }, value, order, site);
  }

  T fetch_add(T value, Order order, Site site = Site::current()) noexcept {
    return apply(std::plus<T>(), value, order, site);
  }

  T fetch_sub(T value, Order order, Site site = Site::current()) noexcept {
    return apply(std::minus<T>(), value, order, site);
  }

  T fetch_or(T value, Order order, Site site = Site::current()) noexcept {
    return apply(std::bit_or<T>(), value, order, site);
  }

  T fetch_and(T value, Order order, Site site = Site::current()) noexcept {
    return apply(std::bit_and<T>(), value, order, site);
  }

  /// On failure, what `order` says of a load is what counts, unless there is a `failure` order.
  bool compare_exchange_strong(T& expected, T desired, Order order = Order::seq_cst, std::optional<Order> failure = {},
                               Site site = Site::current()) noexcept {
    const model::Word wanted = to_word(expected);
    const auto change = [&](model::Word old) { return old == wanted ? std::optional(to_word(desired)) : std::nullopt; };
    const model::Word seen = model::update(cell(), change, order, failure.value_or(order), site);
    expected = from_word(seen);
    return seen == wanted;
  }

  bool compare_exchange_weak(T& expected, T desired, Order order = Order::seq_cst, std::optional<Order> failure = {},
                             Site site = Site::current()) noexcept {
    return compare_exchange_strong(expected, desired, order, failure, site);
  }

 private:
  static constexpr std::size_t size = sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may well be a pointer.

  static model::Word to_word(T value) noexcept {
    model::Word word = 0;
    std::memcpy(&word, reinterpret_cast<const std::byte*>(&value), size);
    return word;
  }

  static T from_word(model::Word word) noexcept {
    T value{};
    std::memcpy(reinterpret_cast<std::byte*>(&value), &word, size);
    return value;
  }

  template <class Operator>
  T apply(Operator combine, T operand, Order order, Site site) noexcept {
    const auto change = [&](model::Word old) { return std::optional(to_word(combine(from_word(old), operand))); };
    return from_word(model::update(cell(), change, order, order, site));
  }

  [[nodiscard]] model::Cell cell() const noexcept { return {reinterpret_cast<std::byte*>(&value_), size}; }

  mutable T value_{};
};

}  // namespace ramie::detail
