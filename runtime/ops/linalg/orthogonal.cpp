// What is built on the QR tree, and the routines that one device runs on a whole square.
#include "runtime/ops/assemble.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/linalg/qr_tree.hpp"
#include "runtime/ops/product.hpp"
#include "runtime/ops/reduce.hpp"
#include "runtime/ops/slice.hpp"
#include "runtime/ops/tuple.hpp"

namespace spillway::runtime::linalg {
namespace {

Handle columns(const Handle& matrix, Index height, Span span) {
  return make_slice(matrix, {{0, height}, span});
}

/// A routine on a square matrix. Its results each have as many rows, and the given widths.
class OnOneDevice final : public WholeOp {
 public:
  OnOneDevice(Routine routine, std::string_view operation, std::vector<Index> widths)
      : routine_(routine), operation_(operation), widths_(std::move(widths)) {}

  [[nodiscard]] std::string_view name() const override { return operation_; }
  void describe(Key& key) const override { key.add(routine_); }

  BlockTable lower(Builder& builder) const override {
    const Input square = builder.input(0);
    const Rect whole = square.layout().whole();
    Blocks outputs;
    builder.sweep(1, [&](Index /*only*/, Step& step) {
      step.stay();
      Tile tile = square.tile(whole, step);
      Problem problem = problem_for(routine_, square.type(), whole, tile);
      problem.operation = operation_;
      for (const Index width : widths_) {
        outputs.push_back(step.make_block(square.type(), whole.rows.size() * width));
      }
      step.add(step.kernels().call(problem), {std::move(tile.block)}, outputs);
    });
    return outputs;
  }

 private:
  Routine routine_;
  std::string_view operation_;
  std::vector<Index> widths_;
};

template <std::size_t Count>
std::array<Handle, Count> on_one_device(Routine routine, std::string_view operation,
                                        const Handle& square, std::array<Index, Count> widths) {
  std::vector<Result> shapes;
  shapes.reserve(Count);
  for (const Index width : widths) {
    shapes.push_back({square.node->type(), {Cuts(rows(square)), Cuts(width)}});
  }
  OpPtr op = make_op<OnOneDevice>(routine, operation, std::vector(widths.begin(), widths.end()));
  std::array<Handle, Count> results;
  std::ranges::transform(make_results({std::move(op), {square}}, shapes), results.begin(), fit);
  return results;
}

/// The request for a tall matrix whose columns must be independent.
Problem of_full_rank(const Handle& tall, bool forms_q, double tolerance) {
  return {.forms_q = forms_q,
          .independent_cols = static_cast<int>(cols(tall)),
          .tolerance = tolerance,
          .operation = "lstsq"};
}

}  // namespace

std::array<Handle, 2> qr(const Handle& matrix) {
  const Problem request{.forms_q = true, .operation = "qr"};
  const Index m = rows(matrix);
  if (m >= cols(matrix)) {
    const QrTree tree({matrix}, request);
    return {tree.q(), tree.r()};
  }
  // The leading square fixes Q. It gets 0 added, or NaN if the rest is not finite.
  const Handle rest = columns(matrix, m, {m, cols(matrix)});
  Handle taint = make_reduce(Reduction::sum, apply(Operation::subtract, rest, rest), Axis::whole);
  const QrTree tree({apply(Operation::add, columns(matrix, m, {0, m}), std::move(taint))}, request);
  const Handle q = tree.q();
  return {q, make_stack({tree.r(), make_product(make_transpose(q), rest)}, false)};
}

Handle lstsq(const Handle& a, const Handle& b, double tolerance) {
  const Index n = cols(a);
  if (rows(a) < n) {
    Problem request = of_full_rank(make_transpose(a), true, tolerance);
    request.cols_are_rows = true;
    const QrTree tree({make_transpose(a)}, request);
    return make_product(tree.q(),
                        solve_triangular("lstsq", make_transpose(tree.r()), b, Triangle::lower));
  }
  if (cols(b) > n || n + cols(b) > Problem::longest_side) {
    const QrTree tree({a}, of_full_rank(a, true, tolerance));
    return solve_triangular("lstsq", tree.r(), make_product(make_transpose(tree.q()), b),
                            Triangle::upper);
  }
  // The reflections reach b as further columns, so Q is never formed and a is read once.
  const Handle r = QrTree({a, b}, of_full_rank(a, false, tolerance)).r();
  return solve_triangular("lstsq", columns(r, n, {0, n}), columns(r, n, {n, cols(r)}),
                          Triangle::upper);
}

std::array<Handle, 3> svd(const Handle& matrix) {
  const Index n = cols(matrix);
  if (rows(matrix) < n) {
    auto [v, s, ut] = linalg::svd(make_transpose(matrix));
    return {make_transpose(std::move(ut)), std::move(s), make_transpose(std::move(v))};
  }
  if (rows(matrix) == n) return on_one_device<3>(Routine::svd, "svd", matrix, {n, 1, n});
  const QrTree tree({matrix}, {.forms_q = true, .operation = "svd"});
  auto [u, s, vt] = on_one_device<3>(Routine::svd, "svd", tree.r(), {n, 1, n});
  return {tree.q(u), std::move(s), std::move(vt)};
}

std::array<Handle, 2> eigh(const Handle& matrix) {
  auto [values, vectors] = on_one_device<2>(Routine::eigh, "eigh", matrix, {1, rows(matrix)});
  return {std::move(values), make_transpose(std::move(vectors))};
}

}  // namespace spillway::runtime::linalg
