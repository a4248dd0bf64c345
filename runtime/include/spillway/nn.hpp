// Layers of neural networks, each with its backward pass. They keep no state.
//
// A batch has an example in each row, and an image is laid out channel, height, width. Batches are
// sharded over devices and ranks, and the gradient of a parameter comes back summed over the batch.
// A backward pass takes `dy`, the gradient of the forward result, first. A value per channel is a
// row. Sparse operands are made dense.
//
// Every function throws `ShapeError` for a matrix that does not fit the layer or the others, and
// `ArgumentError` for a setting out of range. Convolution, pooling and the LSTM start at once. One
// of their examples, and their weights, must each have fewer than 2^31 cells and fit one device.
#pragma once

#include <array>
#include <cstdint>
#include <spillway/matrix.hpp>

namespace spillway::nn {

struct ImageShape {
  Index channels = 1, height = 1, width = 1;

  /// The columns of a batch.
  [[nodiscard]] constexpr Index cells() const { return channels * height * width; }
  bool operator==(const ImageShape&) const = default;
};

/// One number stands for both.
struct Size2d {
  constexpr Size2d(Index both) : height(both), width(both) {}
  constexpr Size2d(Index down, Index across) : height(down), width(across) {}

  Index height, width;
};

struct Conv2d {
  ImageShape input{};
  Index filters = 0;
  Size2d window = 0;
  Size2d stride = 1;
  Size2d padding = 0;  ///< Zeros on each side.

  /// A channel for each filter. Windows that would cross the padding's edge are left out.
  [[nodiscard]] SPILLWAY_API ImageShape output() const;
};

struct Pool2d {
  ImageShape input{};
  Size2d window = 0;
  Size2d stride = window;
  Size2d padding = 0;  ///< On each side, and less than the window.

  [[nodiscard]] SPILLWAY_API ImageShape output() const;
};

/// A row of the input has `steps` runs of `inputs` cells, and a row of the output as many runs of
/// `hidden` cells. There are at most 65535 steps.
struct Lstm {
  Index steps = 0, inputs = 0, hidden = 0;
};

/// Each has four parts of `hidden` units: for the input, forget, candidate and output gates.
template <Real T>
struct LstmWeights {
  Matrix<T> input;      ///< 4 hidden x inputs
  Matrix<T> recurrent;  ///< 4 hidden x hidden
  Matrix<T> bias;       ///< 1 x 4 hidden
};

/// A row of `hidden` cells for each sequence. As an argument, a part that holds nothing is zeros.
template <Real T>
struct LstmState {
  Matrix<T> hidden{}, cell{};
};

template <Real T>
struct LstmResult {
  Matrix<T> output;  ///< The hidden state after every step.
  LstmState<T> last;
};

template <Real T>
struct LstmGradients {
  Matrix<T> data;
  LstmWeights<T> weights;
  LstmState<T> initial;
};

template <Real T>
struct ChannelStatistics {
  Matrix<T> mean, variance;
};

template <Real T>
struct BatchNormResult {
  Matrix<T> output;
  ChannelStatistics<T> statistics;  ///< Of this batch. The variance divides by n, not n - 1.
};

template <Real T>
struct BatchNormGradients {
  Matrix<T> data, scale, shift;
};

inline constexpr double default_epsilon = 1e-5;

}  // namespace spillway::nn

namespace spillway::detail {

template <std::size_t count>
using Handles = std::array<Handle, count>;

template <class... T>
Handles<sizeof...(T)> handles_of(const Matrix<T>&... matrices) {
  return {Access::peek(matrices)...};
}

enum class PoolKind : unsigned char { maximum, average };

SPILLWAY_API Handle conv2d(Handle x, Handle filters, const nn::Conv2d& layer);
SPILLWAY_API Handle conv2d_backward_data(Handle dy, Handle filters, const nn::Conv2d& layer);
SPILLWAY_API Handle conv2d_backward_filter(Handle dy, Handle x, const nn::Conv2d& layer);
SPILLWAY_API Handle pool2d(PoolKind kind, Handle x, const nn::Pool2d& layer);
SPILLWAY_API Handle max_pool2d_backward(Handle dy, Handle x, const nn::Pool2d& layer);
SPILLWAY_API Handle average_pool2d_backward(Handle dy, const nn::Pool2d& layer);
// Operands and results are in the order of the typed functions' arguments and of their members.
SPILLWAY_API Handles<3> lstm(Handles<6> operands, const nn::Lstm& layer);
SPILLWAY_API Handles<6> lstm_backward(Handles<9> operands, const nn::Lstm& layer);
SPILLWAY_API Handle add_bias(Handle x, Handle bias);
SPILLWAY_API Handle bias_backward(Handle dy, Index channels);
SPILLWAY_API Handles<3> batch_norm(Handles<3> operands, double epsilon);
SPILLWAY_API Handle batch_norm_inference(Handles<5> operands, double epsilon);
SPILLWAY_API Handles<3> batch_norm_backward(Handles<5> operands, double epsilon, bool training);
SPILLWAY_API Handles<2> update_statistics(Handles<5> operands, double momentum);
SPILLWAY_API Handle relu(Handle x);
SPILLWAY_API Handle relu_backward(Handle dy, Handle x);
SPILLWAY_API Handle dropout(Handle x, double rate, std::uint64_t seed, bool backward);
SPILLWAY_API Handle softmax_cross_entropy(Handle logits, Handle labels, bool backward);

}  // namespace spillway::detail

namespace spillway::nn {

/// Cross-correlation: the filters are not flipped. Each is a row, laid out like an image of the
/// window's size with the input's channels.
template <Real T>
[[nodiscard]] Matrix<T> conv2d(Matrix<T> x, Matrix<T> filters, const Conv2d& layer) {
  using detail::Access;
  return Access::wrap<T>(detail::conv2d(Access::take(x), Access::take(filters), layer));
}

template <Real T>
[[nodiscard]] Matrix<T> conv2d_backward_data(Matrix<T> dy, Matrix<T> filters, const Conv2d& layer) {
  using detail::Access;
  return Access::wrap<T>(
      detail::conv2d_backward_data(Access::take(dy), Access::take(filters), layer));
}

template <Real T>
[[nodiscard]] Matrix<T> conv2d_backward_filter(Matrix<T> dy, Matrix<T> x, const Conv2d& layer) {
  using detail::Access;
  return Access::wrap<T>(detail::conv2d_backward_filter(Access::take(dy), Access::take(x), layer));
}

/// The highest cell of each window, or NaN if it has one. Padding is never chosen.
template <Real T>
[[nodiscard]] Matrix<T> max_pool2d(Matrix<T> x, const Pool2d& layer) {
  using detail::Access;
  return Access::wrap<T>(detail::pool2d(detail::PoolKind::maximum, Access::take(x), layer));
}

/// A window's gradient goes to its first NaN, or else its first highest cell, in row-major order.
template <Real T>
[[nodiscard]] Matrix<T> max_pool2d_backward(Matrix<T> dy, Matrix<T> x, const Pool2d& layer) {
  using detail::Access;
  return Access::wrap<T>(detail::max_pool2d_backward(Access::take(dy), Access::take(x), layer));
}

/// Padding counts as zeros, so every window has the same divisor.
template <Real T>
[[nodiscard]] Matrix<T> average_pool2d(Matrix<T> x, const Pool2d& layer) {
  using detail::Access;
  return Access::wrap<T>(detail::pool2d(detail::PoolKind::average, Access::take(x), layer));
}

template <Real T>
[[nodiscard]] Matrix<T> average_pool2d_backward(Matrix<T> dy, const Pool2d& layer) {
  return detail::Access::wrap<T>(detail::average_pool2d_backward(detail::Access::take(dy), layer));
}

/// Adds a cell of `bias` to each channel, of which `x` has as many as `bias` has columns. After a
/// dense layer, every column is a channel.
template <Real T>
[[nodiscard]] Matrix<T> add_bias(Matrix<T> x, Matrix<T> bias) {
  using detail::Access;
  return Access::wrap<T>(detail::add_bias(Access::take(x), Access::take(bias)));
}

/// The gradient of the bias. That of `x` is `dy` itself.
template <Real T>
[[nodiscard]] Matrix<T> bias_backward(Matrix<T> dy, Index channels) {
  return detail::Access::wrap<T>(detail::bias_backward(detail::Access::take(dy), channels));
}

/// `maximum(x, 0)`.
template <Real T>
[[nodiscard]] Matrix<T> relu(Matrix<T> x) {
  return detail::Access::wrap<T>(detail::relu(detail::Access::take(x)));
}

/// `dy` where `x` is positive, else 0. The result of `relu` serves as well as its argument.
template <Real T>
[[nodiscard]] Matrix<T> relu_backward(Matrix<T> dy, Matrix<T> x) {
  using detail::Access;
  return Access::wrap<T>(detail::relu_backward(Access::take(dy), Access::take(x)));
}

/// Each cell is 0 with the chance `rate`, which lies in [0, 1), and otherwise `x / (1 - rate)`. The
/// choice depends on the seed, the row and the column alone, and is independent of other kinds of
/// draw. Use a new seed for each layer and step, and no dropout for inference.
template <Real T>
[[nodiscard]] Matrix<T> dropout(Matrix<T> x, double rate, std::uint64_t seed) {
  return detail::Access::wrap<T>(detail::dropout(detail::Access::take(x), rate, seed, false));
}

/// With the rate and the seed of the forward pass.
template <Real T>
[[nodiscard]] Matrix<T> dropout_backward(Matrix<T> dy, double rate, std::uint64_t seed) {
  return detail::Access::wrap<T>(detail::dropout(detail::Access::take(dy), rate, seed, true));
}

/// For training: `(x - mean) / sqrt(variance + epsilon) * scale + shift`, with each channel's
/// statistics over the whole batch, however it is sharded. Those of an empty batch are NaN.
template <Real T>
[[nodiscard]] BatchNormResult<T> batch_norm(Matrix<T> x, Matrix<T> scale, Matrix<T> shift,
                                            double epsilon = default_epsilon) {
  constexpr auto wrap = detail::Access::wrap<T>;
  const auto [output, mean, variance] =
      detail::batch_norm(detail::handles_of(x, scale, shift), epsilon);
  return {wrap(output), {wrap(mean), wrap(variance)}};
}

/// With the statistics that `batch_norm` gave for `x`.
template <Real T>
[[nodiscard]] BatchNormGradients<T> batch_norm_backward(Matrix<T> dy, Matrix<T> x, Matrix<T> scale,
                                                        const ChannelStatistics<T>& statistics,
                                                        double epsilon = default_epsilon) {
  constexpr auto wrap = detail::Access::wrap<T>;
  const auto [data, d_scale, d_shift] = detail::batch_norm_backward(
      detail::handles_of(dy, x, scale, statistics.mean, statistics.variance), epsilon, true);
  return {wrap(data), wrap(d_scale), wrap(d_shift)};
}

/// Moves running statistics towards a batch's by the share `momentum`, which lies in [0, 1]. The
/// batch's variance is first made unbiased. With fewer than two cells in a channel it has none, and
/// the statistics stay as they are.
template <Real T>
[[nodiscard]] ChannelStatistics<T> update_statistics(const ChannelStatistics<T>& running,
                                                     const BatchNormResult<T>& batch,
                                                     double momentum = 0.1) {
  const auto [mean, variance] = detail::update_statistics(
      detail::handles_of(running.mean, running.variance, batch.output, batch.statistics.mean,
                         batch.statistics.variance),
      momentum);
  return {detail::Access::wrap<T>(mean), detail::Access::wrap<T>(variance)};
}

/// The formula of `batch_norm` with given statistics, so that rows do not affect each other.
template <Real T>
[[nodiscard]] Matrix<T> batch_norm_inference(Matrix<T> x, Matrix<T> scale, Matrix<T> shift,
                                             const ChannelStatistics<T>& statistics,
                                             double epsilon = default_epsilon) {
  return detail::Access::wrap<T>(detail::batch_norm_inference(
      detail::handles_of(x, scale, shift, statistics.mean, statistics.variance), epsilon));
}

template <Real T>
[[nodiscard]] BatchNormGradients<T> batch_norm_inference_backward(
    Matrix<T> dy, Matrix<T> x, Matrix<T> scale, const ChannelStatistics<T>& statistics,
    double epsilon = default_epsilon) {
  constexpr auto wrap = detail::Access::wrap<T>;
  const auto [data, d_scale, d_shift] = detail::batch_norm_backward(
      detail::handles_of(dy, x, scale, statistics.mean, statistics.variance), epsilon, false);
  return {wrap(data), wrap(d_scale), wrap(d_shift)};
}

/// One layer in one direction. Its output can be the input of another, and its last state the
/// initial one for the next stretch of the sequences.
template <Real T>
[[nodiscard]] LstmResult<T> lstm(Matrix<T> x, const LstmWeights<T>& weights, const Lstm& layer,
                                 const LstmState<T>& initial = {}) {
  constexpr auto wrap = detail::Access::wrap<T>;
  const auto [output, hidden, cell] =
      detail::lstm(detail::handles_of(x, weights.input, weights.recurrent, weights.bias,
                                      initial.hidden, initial.cell),
                   layer);
  return {wrap(output), {wrap(hidden), wrap(cell)}};
}

/// `d_last` is the gradient of the last state. The forward pass is run again, so nothing of it has
/// to be kept.
template <Real T>
[[nodiscard]] LstmGradients<T> lstm_backward(Matrix<T> dy, Matrix<T> x,
                                             const LstmWeights<T>& weights, const Lstm& layer,
                                             const LstmState<T>& initial = {},
                                             const LstmState<T>& d_last = {}) {
  constexpr auto wrap = detail::Access::wrap<T>;
  const auto [data, input, recurrent, bias, hidden, cell] = detail::lstm_backward(
      detail::handles_of(dy, x, weights.input, weights.recurrent, weights.bias, initial.hidden,
                         initial.cell, d_last.hidden, d_last.cell),
      layer);
  return {wrap(data), {wrap(input), wrap(recurrent), wrap(bias)}, {wrap(hidden), wrap(cell)}};
}

/// The 1 x 1 mean over the batch of `-log(softmax(logits))` at each row's label, without overflow.
/// `labels` is a column. They are not read by the host, so one that names no class gives NaN.
template <Real T>
[[nodiscard]] Matrix<T> softmax_cross_entropy(Matrix<T> logits, Matrix<Index> labels) {
  using detail::Access;
  return Access::wrap<T>(
      detail::softmax_cross_entropy(Access::take(logits), Access::take(labels), false));
}

/// The gradient of that mean. A row whose label names no class is NaN.
template <Real T>
[[nodiscard]] Matrix<T> softmax_cross_entropy_backward(Matrix<T> logits, Matrix<Index> labels) {
  using detail::Access;
  return Access::wrap<T>(
      detail::softmax_cross_entropy(Access::take(logits), Access::take(labels), true));
}

}  // namespace spillway::nn
