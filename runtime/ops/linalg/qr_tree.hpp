#pragma once

#include <memory>
#include <vector>

#include "runtime/ops/linalg/operations.hpp"

namespace spillway::runtime::linalg {

/// QR of a tall matrix. Each panel of rows is factored where it lives, and their triangles,
/// stacked, are a shorter matrix to factor in turn. The tree follows from the shapes alone.
class QrTree {
 public:
  /// The matrix is `parts`, side by side. Of `request`, what counts is `operation`, `forms_q` and
  /// the test of independence. Only the last task gives a verdict.
  QrTree(const std::vector<Handle>& parts, const Problem& request);

  [[nodiscard]] Handle r() const { return rest_ ? rest_->r() : r_; }
  /// Q, or its product with a square `right` if that holds anything.
  [[nodiscard]] Handle q(const Handle& right = {}) const;

 private:
  EnginePtr engine_;
  ElementType type_;
  Index cols_ = 0;
  Cuts q_rows_;  ///< The panels, or runs of them where they were shortened.
  Cuts panels_;
  Blocks q_;                 ///< By panel.
  std::vector<Span> bands_;  ///< Each panel's rows among the stacked triangles.
  Handle r_;
  std::unique_ptr<QrTree> rest_;
};

/// A result of one block, cut if that is larger than a block may be.
Handle whole_result(const EnginePtr& engine, ElementType type, Index rows, Index cols,
                    BlockPtr block);

}  // namespace spillway::runtime::linalg
