// The entry points of the layers that are only pending expressions: ReLU, dropout and the loss.
#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <spillway/errors.hpp>
#include <spillway/nn.hpp>

#include "runtime/graph/draws.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/nn/operands.hpp"

namespace spillway::detail {

// NOLINTBEGIN(google-build-using-namespace): these are their entry points
using namespace runtime;
using namespace runtime::layers;
// NOLINTEND(google-build-using-namespace)

namespace {

Handle cross_entropy(const Entry& entry, const Handle& logits, const Handle& labels,
                     bool backward) {
  const EnginePtr& engine = entry.engine();
  const Handle is_label =
      make_node(engine, ElementType::int64, fitted(*engine, ElementType::int64, layout_of(logits)),
                {{.kind = Kind::map, .operation = Operation::equal},
                 {labels, make_transpose(make_iota(engine, cols(logits)))}});
  const Handle is_class = apply(Operation::greater_equal, labels, index_number(engine, 0)) *
                          apply(Operation::less, labels, index_number(engine, cols(logits)));
  const Handle shifted = logits - make_reduce(Reduction::max, logits, per_row);
  const Handle powers = map_cells(Operation::exp, shifted);
  // The label's own power is kept apart: where it is 1, adding it would round the others away.
  const Handle others = make_where(
      is_class, make_reduce(Reduction::sum, make_where(is_label, entry.number(0), powers), per_row),
      entry.number(std::numeric_limits<double>::quiet_NaN()));
  // Not a product with the mask: another class's logit may be minus infinity.
  const Handle chosen =
      make_reduce(Reduction::sum, make_where(is_label, shifted, entry.number(0)), per_row);
  if (backward) {
    const Handle total = others + map_cells(Operation::exp, chosen);
    return make_where(is_label, entry.number(0) - others, powers) / total /
           entry.number(static_cast<double>(rows(logits)));
  }
  const Handle log_total =
      map_cells(Operation::log1p, others + map_cells(Operation::expm1, chosen));
  return make_reduce(Reduction::mean, log_total - chosen, Axis::whole);
}

}  // namespace

Handle relu(Handle x) {
  const Entry entry("relu", {&x});
  Handle result = apply(Operation::maximum, std::move(x), entry.number(0));
  return bounded(std::move(result));
}

Handle relu_backward(Handle dy, Handle x) {
  const Entry entry("relu_backward", {&dy, &x});
  entry.expect("dy", dy, rows(x), cols(x));
  Handle result = make_where(apply(Operation::greater, std::move(x), entry.number(0)),
                             std::move(dy), entry.number(0));
  return bounded(std::move(result));
}

Handle dropout(Handle x, double rate, std::uint64_t seed, bool backward) {
  const Entry entry(backward ? "dropout_backward" : "dropout", {&x});
  if (std::isnan(rate) || rate < 0 || rate >= 1) {
    throw ArgumentError{
        fmt::format("{}: the rate is {}; it must be at least 0 and below 1", entry.name(), rate)};
  }
  if (rate == 0) return x;
  // Cut as `x` is, so that they fuse with it.
  const Layout layout = fitted(*entry.engine(), entry.type(), layout_of(x));
  Handle dropped =
      apply(Operation::less, make_draw(entry.engine(), entry.type(), layout, Draw::dropout, seed),
            entry.number(rate));
  Handle result =
      make_where(std::move(dropped), entry.number(0), std::move(x) / entry.number(1 - rate));
  return bounded(std::move(result));
}

Handle softmax_cross_entropy(Handle logits, Handle labels, bool backward) {
  const Entry entry(backward ? "softmax_cross_entropy_backward" : "softmax_cross_entropy",
                    {&logits, &labels});
  if (cols(logits) == 0) {
    throw ShapeError{
        fmt::format("{}: logits is {}, so there are no classes", entry.name(), shape_of(logits))};
  }
  entry.expect("labels", labels, rows(logits), 1);
  return bounded(cross_entropy(entry, logits, labels, backward));
}

}  // namespace spillway::detail
