#include "runtime/ops/linalg/qr_tree.hpp"

#include <bit>

namespace spillway::runtime::linalg {
namespace {

constexpr Index most_triangles_per_panel = 16;

/// A panel is at least twice as high as wide, so each level of the tree at least halves the rows.
Cuts panel_cuts(Index rows, Index cols, Index wanted_height) {
  return {rows, static_cast<Index>(std::max(std::bit_ceil<std::uint64_t>(2 * cols),
                                            std::bit_floor<std::uint64_t>(wanted_height)))};
}

/// What rounding leaves of a dependent column grows with a panel's height. Short panels keep it
/// well within the default tolerance of `lstsq`, however many rows there are.
Cuts shortened(Cuts panels, Engine& engine, Index cols) {
  const Index tallest = engine.kernels().qr_rows_per_epsilon() * std::max<Index>(32, cols);
  while (panels.longest() > tallest) panels = panels.halved();
  return panels;
}

Handle fit(Handle matrix) {
  const Layout layout = fitted(*matrix.node->engine(), matrix.node->type(), layout_of(matrix));
  return layout == layout_of(matrix) ? matrix : make_recut(std::move(matrix), layout);
}

Tile panel_of(const std::vector<Stored>& parts, const Rect& rect, Step& step) {
  if (parts.size() == 1) return parts[0].tile(rect, step);
  std::vector<Piece> pieces;
  Index first_col = 0;
  for (const Stored& part : parts) {
    const Span cols = part.layout().whole().cols;
    for (Piece& piece : part.pieces({rect.rows, cols})) {
      piece.place.rect.cols = piece.place.rect.cols.shifted(first_col);
      pieces.push_back(std::move(piece));
    }
    first_col += cols.size();
  }
  return Tile::of(step.gather(parts[0].type(), rect, std::move(pieces)), rect, rect);
}

}  // namespace

Handle whole_result(const EnginePtr& engine, ElementType type, Index rows, Index cols,
                    BlockPtr block) {
  return fit(make_result(engine, type, {Cuts(rows), Cuts(cols)}, {std::move(block)}));
}

QrTree::QrTree(const std::vector<Handle>& parts, const Problem& request)
    : engine_(parts[0].node->engine()), type_(parts[0].node->type()) {
  const std::vector<Stored> sources(parts.begin(), parts.end());
  for (const Handle& part : parts) cols_ += detail::cols(part);
  const Index fitting_height = block_cells(*engine_, type_) / cols_;
  const Layout given = sources[0].layout();
  const bool serves = given.cols.count() == 1 && given.rows.longest() >= 2 * cols_;
  q_rows_ = serves ? given.rows : panel_cuts(given.rows.extent(), cols_, fitting_height);
  panels_ = request.independent_cols > 0 ? shortened(q_rows_, *engine_, cols_) : q_rows_;

  const Index count = panels_.count();
  for (Index i = 0, row = 0; i < count; row = bands_[i++].end) {
    bands_.push_back({row, row + std::min(panels_[i].size(), cols_)});
  }
  q_.resize(count);
  std::vector<Patch> triangles(count);
  sweep(*engine_, {0, count}, count, [&](Index i, Step& step) {
    const Rect rect{panels_[i], {0, cols_}};
    if (!serves) step.stay();
    Tile panel = panel_of(sources, rect, step);
    Problem problem = count == 1 ? request : Problem{.forms_q = request.forms_q};
    problem.type = type_;
    problem.rows = static_cast<int>(rect.rows.size());
    problem.cols = static_cast<int>(cols_);
    problem.a = panel.strides;
    triangles[i] = {{bands_[i], rect.cols}, step.make_block(type_, bands_[i].size() * cols_)};
    Blocks outputs{triangles[i].block};
    if (request.forms_q) {
      outputs.push_back(q_[i] = step.make_block(type_, rect.rows.size() * bands_[i].size()));
    }
    step.add_with(engine_->kernels().call(problem), {std::move(panel.block)}, outputs)
        .alternates_streams = true;
  });

  if (count == 1) {
    r_ = whole_result(engine_, type_, bands_[0].size(), cols_, std::move(triangles[0].block));
    return;
  }
  const Layout stacked{panel_cuts(bands_.back().end, cols_,
                                  std::min(fitting_height, most_triangles_per_panel * cols_)),
                       Cuts(cols_)};
  rest_ = std::make_unique<QrTree>(
      std::vector{make_patchwork(engine_, type_, stacked, std::move(triangles))}, request);
}

Handle QrTree::q(const Handle& right) const {
  if (!rest_) {
    Handle own = whole_result(engine_, type_, panels_.extent(), cols_, q_[0]);
    return right.node ? make_product(std::move(own), right) : own;
  }
  const Stored shares(rest_->q(right));
  const auto multiply = [&](Index i, Step& step) {
    const Rect own{panels_[i], {0, bands_[i].size()}};
    BlockPtr product;
    step.add_product(product, type_, {panels_[i], {0, cols_}}, bands_[i].size(),
                     Tile::of(q_[i], own, own), shares.tile({bands_[i], {0, cols_}}, step));
    return product;
  };
  const Handle q = make_result(engine_, type_, {panels_, Cuts(cols_)},
                               make_blocks(*engine_, panels_.count(), multiply));
  return fit(panels_ == q_rows_ ? q : make_recut(q, {q_rows_, Cuts(cols_)}));
}

}  // namespace spillway::runtime::linalg
