// A vector to read a matrix into. Not for use by programs.
#pragma once

#include <cstddef>
#include <spillway/detail/untyped.hpp>
#include <utility>
#include <vector>

namespace spillway::detail {

/// Clearing a large vector takes one core ten times as long as the link takes to fill it. The
/// standard has no way to skip that, but libstdc++ lets a derived class set the size.
template <Element T>
class Uncleared : std::vector<T> {
 public:
  /// The cells' values are unspecified.
  static std::vector<T> make(std::size_t count) {
    Uncleared cells;
    cells.reserve(count);
    prepare_pages(cells.data(), count * sizeof(T));
#if defined(__GLIBCXX__) && !defined(_GLIBCXX_DEBUG) && !defined(_GLIBCXX_SANITIZE_VECTOR)
    cells._M_impl._M_finish = cells._M_impl._M_start + count;
#else
    cells.resize(count);
#endif
    return std::move(static_cast<std::vector<T>&>(cells));
  }
};

}  // namespace spillway::detail
