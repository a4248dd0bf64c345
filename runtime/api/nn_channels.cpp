// The entry points of the layers with a value per channel: bias and batch norm. All work on the
// batch is a pending expression with rows that have a cell per column, so it fuses with its
// neighbours. Only the small steps between such a row and a cell per channel are kernels.
#include <fmt/format.h>

#include <cmath>
#include <spillway/errors.hpp>
#include <spillway/nn.hpp>

#include "runtime/api/nn_entry.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/nn/channels.hpp"
#include "runtime/ops/reduce.hpp"

namespace spillway::detail {

// NOLINTBEGIN(google-build-using-namespace): these are their entry points
using namespace runtime;
using namespace runtime::layers;
// NOLINTEND(google-build-using-namespace)

namespace {

/// How the columns of a batch fall into channels.
class Channels {
 public:
  Channels(const Entry& entry, const Handle& batch, Index count)
      : entry_(&entry), cuts_(layout_of(batch).cols), count_(count) {
    if (count < 1 || cols(batch) == 0 || cols(batch) % count != 0) {
      throw ShapeError{fmt::format("{}: the columns of a {} batch do not divide into {} channels",
                                   entry.name(), shape_of(batch), count)};
    }
    area_ = cols(batch) / count;
    if (area_ > 1) checked_cells(entry.name(), "an image", {count_, area_});
    samples_ = static_cast<double>(rows(batch) * area_);
  }

  /// The cells of one channel in the whole batch.
  [[nodiscard]] double samples() const { return samples_; }

  void expect(std::string_view what, const Handle& values) const {
    entry_->expect(what, values, 1, count_);
  }

  /// From a cell per channel to a cell per column, cut as the batch is.
  [[nodiscard]] Handle spread(const Handle& values) const {
    return area_ == 1 ? values : spread_channels(values, cuts_);
  }

  /// Reduces each column. Where a channel has several, the results are parts, and stay in `double`.
  [[nodiscard]] Handle reduce_columns(Reduction reduction, Handle batch) const {
    if (area_ > 1) batch = make_cast(std::move(batch), ElementType::float64);
    return make_reduce(reduction, std::move(batch), per_col);
  }

  /// From a cell per column, as `reduce_columns` gives, to the sum of each channel's.
  [[nodiscard]] Handle sum(const Handle& row) const {
    return area_ == 1 ? row : sum_channels(row, count_);
  }

  [[nodiscard]] Handle mean(const Handle& row) const {
    return sum(row) / number_like(row, static_cast<double>(area_));
  }

  /// In the batch's type.
  [[nodiscard]] Handle rounded(Handle values) const {
    return make_cast(std::move(values), entry_->type());
  }

 private:
  const Entry* entry_;
  Cuts cuts_;
  Index count_, area_ = 0;
  double samples_ = 0;
};

void check_epsilon(const Entry& entry, double epsilon) {
  if (std::isfinite(epsilon) && epsilon >= 0) return;
  throw ArgumentError{
      fmt::format("{}: epsilon is {}; it must be finite and not negative", entry.name(), epsilon)};
}

Handle deviation(const Entry& entry, const Handle& variance, double epsilon) {
  return apply(Operation::sqrt, variance + entry.number(epsilon));
}

/// The mean is taken off first: folding it into the shift would lose digits where it is large.
Handle normalise(const Channels& channels, const Handle& x, const Handle& spread_mean,
                 const Handle& gain, const Handle& shift) {
  const Handle spread_gain = channels.spread(gain);
  return (x - spread_mean) * spread_gain + channels.spread(shift);
}

}  // namespace

Handle add_bias(Handle x, Handle bias) {
  return call_layer("add_bias", {&x, &bias}, Start::when_needed, [&](const Entry& entry) {
    if (rows(bias) != 1) entry.expect("bias", bias, 1, rows(bias) * cols(bias));
    const Handle spread = Channels(entry, x, cols(bias)).spread(bias);
    return std::move(x) + spread;
  });
}

Handle bias_backward(Handle dy, Index channels) {
  return call_layer("bias_backward", {&dy}, Start::when_needed, [&](const Entry& entry) {
    const Channels parts(entry, dy, channels);
    return parts.rounded(parts.sum(parts.reduce_columns(Reduction::sum, std::move(dy))));
  });
}

Handles<3> batch_norm(Handles<3> operands, double epsilon) {
  auto& [x, scale, shift] = operands;
  return call_layer("batch_norm", {&x, &scale, &shift}, Start::when_needed,
                    [&](const Entry& entry) -> Handles<3> {
                      check_epsilon(entry, epsilon);
                      const Channels channels(entry, x, cols(scale));
                      channels.expect("scale", scale);
                      channels.expect("shift", shift);

                      // One pass over the batch: a channel's variance is that within its columns
                      // plus that among them.
                      const Handle means = channels.reduce_columns(Reduction::mean, x);
                      const Handle variances = channels.reduce_columns(Reduction::var, x);
                      evaluate(std::array{means, variances});
                      const Handle mean = channels.mean(means);
                      const Handle spread_mean = channels.spread(mean);
                      const Handle offsets = means - spread_mean;
                      const Handle variance =
                          channels.rounded(channels.mean(variances + offsets * offsets));
                      const Handle gain = scale / deviation(entry, variance, epsilon);
                      return {normalise(channels, x, channels.rounded(spread_mean), gain, shift),
                              channels.rounded(mean), variance};
                    });
}

Handle batch_norm_inference(Handles<5> operands, double epsilon) {
  auto& [x, scale, shift, mean, variance] = operands;
  return call_layer("batch_norm_inference", {&x, &scale, &shift, &mean, &variance},
                    Start::when_needed, [&](const Entry& entry) {
                      check_epsilon(entry, epsilon);
                      const Channels channels(entry, x, cols(scale));
                      channels.expect("scale", scale);
                      channels.expect("shift", shift);
                      channels.expect("statistics.mean", mean);
                      channels.expect("statistics.variance", variance);
                      const Handle gain = scale / deviation(entry, variance, epsilon);
                      return normalise(channels, x, channels.spread(mean), gain, shift);
                    });
}

Handles<3> batch_norm_backward(Handles<5> operands, double epsilon, bool training) {
  auto& [dy, x, scale, mean, variance] = operands;
  return call_layer(
      training ? "batch_norm_backward" : "batch_norm_inference_backward",
      {&dy, &x, &scale, &mean, &variance}, Start::when_needed,
      [&](const Entry& entry) -> Handles<3> {
        check_epsilon(entry, epsilon);
        const Channels channels(entry, x, cols(scale));
        entry.expect("dy", dy, rows(x), cols(x));
        channels.expect("scale", scale);
        channels.expect("statistics.mean", mean);
        channels.expect("statistics.variance", variance);
        if (rows(x) == 0) return {dy, entry.zeros(1, cols(scale)), entry.zeros(1, cols(scale))};

        const Handle spread_mean = channels.spread(mean);
        const Handle sums = channels.reduce_columns(Reduction::sum, dy);
        const Handle products = channels.reduce_columns(Reduction::sum, dy * (x - spread_mean));
        evaluate(std::array{sums, products});
        const Handle spread = deviation(entry, variance, epsilon);
        const Handle d_shift = channels.rounded(channels.sum(sums));
        const Handle d_scale = channels.rounded(channels.sum(products)) / spread;
        Handle through = dy;
        if (training) {
          // Every cell also moves its channel's mean and variance.
          const Handle samples = entry.number(channels.samples());
          const Handle level = channels.spread(d_shift / samples);
          const Handle slope = channels.spread(d_scale / (spread * samples));
          through = dy - level - (x - spread_mean) * slope;
        }
        return {std::move(through) * channels.spread(scale / spread), d_scale, d_shift};
      });
}

Handles<2> update_statistics(Handles<5> operands, double momentum) {
  auto& [mean, variance, batch, batch_mean, batch_variance] = operands;
  return call_layer(
      "update_statistics", {&mean, &variance, &batch, &batch_mean, &batch_variance},
      Start::when_needed, [&](const Entry& entry) -> Handles<2> {
        if (std::isnan(momentum) || momentum < 0 || momentum > 1) {
          throw ArgumentError{
              fmt::format("{}: momentum is {}; it must be from 0 to 1", entry.name(), momentum)};
        }
        const Channels channels(entry, batch, cols(batch_mean));
        channels.expect("running.mean", mean);
        channels.expect("running.variance", variance);
        channels.expect("batch.statistics.mean", batch_mean);
        channels.expect("batch.statistics.variance", batch_variance);
        const double samples = channels.samples();
        if (samples < 2) return {mean, variance};
        const Handle kept = entry.number(1 - momentum);
        Handles<2> moved{
            mean * kept + batch_mean * entry.number(momentum),
            variance * kept + batch_variance * entry.number(momentum * samples / (samples - 1))};
        // Training never reads them, so they would otherwise pile up as pending work.
        evaluate(moved);
        return moved;
      });
}

}  // namespace spillway::detail
