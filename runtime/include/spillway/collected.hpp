// For bindings to languages with a garbage collector.
#pragma once

#include <memory>
#include <spillway/array/array.hpp>
#include <utility>

namespace spillway {

namespace detail {
SPILLWAY_API std::shared_ptr<void> share_collected(const Array& inside,
                                                   std::shared_ptr<void> owner);
SPILLWAY_API std::shared_ptr<void> share_collected(const Handle& inside,
                                                   std::shared_ptr<void> owner);
}  // namespace detail

/// What the program holds decides what is stored, so the ranks must hold the same. The pointer that
/// this returns may yet die at any time and on any thread: `owner` is kept until all ranks have
/// dropped theirs, and then goes before the next plan. Finding that out costs each evaluation a
/// meeting, and the runtime lives until the process ends. In one process it is `owner` itself.
///
/// `inside` is an array or a matrix that `owner` holds. All ranks make these calls in one order.
template <class Owner>
[[nodiscard]] std::shared_ptr<Owner> share_collected(const Array& inside,
                                                     std::shared_ptr<Owner> owner) {
  return std::static_pointer_cast<Owner>(detail::share_collected(inside, std::move(owner)));
}

template <class T, class Owner>
[[nodiscard]] std::shared_ptr<Owner> share_collected(const Matrix<T>& inside,
                                                     std::shared_ptr<Owner> owner) {
  return std::static_pointer_cast<Owner>(
      detail::share_collected(detail::Access::peek(inside), std::move(owner)));
}

}  // namespace spillway
