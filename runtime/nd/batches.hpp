// An array as a batch of matrices, which its last two axes hold.
#pragma once

#include <functional>
#include <vector>

#include "runtime/nd/shaped.hpp"
#include "runtime/ops/batch/batch.hpp"

namespace spillway::runtime::nd {

/// The extents before the last two.
[[nodiscard]] Shape batch_shape_of(const Array& array);
[[nodiscard]] Shape followed_by(Shape shape, const Shape& more);

/// @throws ShapeError unless it holds square matrices.
void check_square(std::string_view operation, const Array& array);

/// Operands with cells, of one type, whose batches broadcast to `shape`.
class Batches {
 public:
  Batches(const char* operation, Shape shape, std::vector<Array> operands);

  [[nodiscard]] Index count() const { return product_of(shape_); }

  // Each of these can be called once. The results have two axes after those of the batch.

  /// For small matrices: `build` takes them all.
  [[nodiscard]] std::vector<Array> together(
      const std::function<std::vector<batch::Batch>(std::vector<batch::Batch>)>& build);
  /// For large ones: `build` takes one of each operand.
  [[nodiscard]] std::vector<Array> one_by_one(
      const std::function<std::vector<Handle>(std::vector<Handle>)>& build);

 private:
  [[nodiscard]] std::vector<batch::Batch> take(bool may_be_flat);
  [[nodiscard]] Array array_of(batch::Batch result) const;

  const char* operation_;
  Shape shape_;
  std::vector<Array> operands_;
};

}  // namespace spillway::runtime::nd
