#include "runtime/ops/working.hpp"

#include <limits>
#include <spillway/detail/operands.hpp>
#include <utility>

#include "kernels/types/dispatch.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway::runtime {
namespace {

/// Takes the order of unsigned numbers to that of signed ones, and back.
Handle flip_top_bit(Handle words) {
  Handle top = index_number(words.node->engine(), kernels::lowest_int);
  return apply(Operation::bitwise_xor, std::move(words), std::move(top));
}

/// A group without rows has an infinite key, or the farthest `Index`.
Handle within_range_of(Handle keys, ElementType type) {
  const auto [low, high] = kernels::with_any_type(type, []<class T>(T) {
    return std::pair<double, double>(std::numeric_limits<T>::lowest(),
                                     std::numeric_limits<T>::max());
  });
  const Handle least = number_like(keys, low);
  const Handle most = number_like(keys, high);
  return apply(Operation::minimum, apply(Operation::maximum, std::move(keys), least), most);
}

}  // namespace

Handle as_terms(Handle matrix) {
  const ElementType type = matrix.node->type();
  return make_cast(std::move(matrix), kernels::is_real_type(type) ? kernels::arithmetic_type(type)
                                                                  : ElementType::int64);
}

Handle as_factors(Handle matrix) {
  return kernels::is_real_type(matrix.node->type()) ? matrix : as_terms(std::move(matrix));
}

Handle from_totals(Handle totals, ElementType cells) {
  return make_cast(std::move(totals), kernels::total_type(cells));
}

Handle as_keys(Handle matrix) {
  const ElementType type = matrix.node->type();
  if (size_of(type) <= 2) return make_cast(std::move(matrix), ElementType::float32);
  Handle keys = as_terms(std::move(matrix));
  return type == ElementType::uint64 ? flip_top_bit(std::move(keys)) : keys;
}

Handle from_keys(Handle keys, ElementType type) {
  if (type == ElementType::uint64) {
    keys = flip_top_bit(std::move(keys));
  } else if (!kernels::is_working_type(type) && !kernels::is_real_type(type)) {
    keys = within_range_of(std::move(keys), type);
  }
  return make_cast(std::move(keys), type);
}

}  // namespace spillway::runtime
