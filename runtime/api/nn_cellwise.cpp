// The entry points of the layers that are only pending expressions: ReLU, dropout and the loss.
#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <spillway/errors.hpp>
#include <spillway/nn.hpp>

#include "runtime/api/nn_entry.hpp"
#include "runtime/ops/draws.hpp"
#include "runtime/ops/reduce.hpp"

namespace spillway::detail {

// NOLINTBEGIN(google-build-using-namespace): these are their entry points
using namespace runtime;
using namespace runtime::layers;
// NOLINTEND(google-build-using-namespace)

namespace {

Handle cross_entropy(const Entry& entry, const Handle& logits, const Handle& labels,
                     bool backward) {
  const EnginePtr& engine = entry.engine();
  const Handle is_label = make_node(
      engine, ElementType::int64, fitted(*engine, ElementType::int64, layout_of(logits)),
      {Map::of(Operation::equal), {labels, make_transpose(make_iota(engine, cols(logits)))}});
  const Handle is_class = apply(Operation::greater_equal, labels, index_number(engine, 0)) *
                          apply(Operation::less, labels, index_number(engine, cols(logits)));
  const Handle shifted = logits - make_reduce(Reduction::max, logits, per_row);
  const Handle powers = apply(Operation::exp, shifted);
  // The label's own power is kept apart: where it is 1, adding it would round the others away.
  const Handle others = make_where(
      is_class, make_reduce(Reduction::sum, make_where(is_label, entry.number(0), powers), per_row),
      entry.number(std::numeric_limits<double>::quiet_NaN()));
  // Not a product with the mask: another class's logit may be minus infinity.
  const Handle chosen =
      make_reduce(Reduction::sum, make_where(is_label, shifted, entry.number(0)), per_row);
  if (backward) {
    const Handle total = others + apply(Operation::exp, chosen);
    return make_where(is_label, entry.number(0) - others, powers) / total /
           entry.number(static_cast<double>(rows(logits)));
  }
  const Handle log_total = apply(Operation::log1p, others + apply(Operation::expm1, chosen));
  return make_reduce(Reduction::mean, log_total - chosen, Axis::whole);
}

}  // namespace

Handle relu(Handle x) {
  return call_layer("relu", {&x}, Start::when_needed, [&](const Entry& entry) {
    return apply(Operation::maximum, std::move(x), entry.number(0));
  });
}

Handle relu_backward(Handle dy, Handle x) {
  return call_layer("relu_backward", {&dy, &x}, Start::when_needed, [&](const Entry& entry) {
    entry.expect("dy", dy, rows(x), cols(x));
    return make_where(apply(Operation::greater, std::move(x), entry.number(0)), std::move(dy),
                      entry.number(0));
  });
}

Handle dropout(Handle x, double rate, std::uint64_t seed, bool backward) {
  return call_layer(
      backward ? "dropout_backward" : "dropout", {&x}, Start::when_needed, [&](const Entry& entry) {
        if (std::isnan(rate) || rate < 0 || rate >= 1) {
          throw ArgumentError{fmt::format("{}: the rate is {}; it must be at least 0 and below 1",
                                          entry.name(), rate)};
        }
        if (rate == 0) return std::move(x);
        // Cut as `x` is, so that they fuse with it.
        const Layout layout = fitted(*entry.engine(), entry.type(), layout_of(x));
        Handle dropped = apply(Operation::less,
                               make_draw(entry.engine(), entry.type(), layout, Draw::dropout, seed),
                               entry.number(rate));
        return make_where(std::move(dropped), entry.number(0),
                          std::move(x) / entry.number(1 - rate));
      });
}

Handle softmax_cross_entropy(Handle logits, Handle labels, bool backward) {
  return call_layer(backward ? "softmax_cross_entropy_backward" : "softmax_cross_entropy",
                    {&logits, &labels}, Start::when_needed, [&](const Entry& entry) {
                      if (cols(logits) == 0) {
                        throw ShapeError{fmt::format("{}: logits is {}, so there are no classes",
                                                     entry.name(), shape_of(logits))};
                      }
                      entry.expect("labels", labels, rows(logits), 1);
                      return cross_entropy(entry, logits, labels, backward);
                    });
}

}  // namespace spillway::detail
