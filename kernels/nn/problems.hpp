// What the layers' kernels are asked to do. Every operand is a whole row-major block of `float` or
// `double` with fewer than 2^31 cells, none of them empty.
#pragma once

#include <array>
#include <spillway/detail/operations.hpp>
#include <string_view>

#include "kernels/strides.hpp"

namespace spillway::kernels::nn {

using detail::ElementType;

/// How a window moves along one side of an image.
struct Slide {
  int input, window, stride, padding, output;
};

/// The places of a window in each channel of some images.
struct Windows {
  int images, channels;
  Slide down, across;

  [[nodiscard]] Index input_area() const { return Index{down.input} * across.input; }
  [[nodiscard]] Index output_area() const { return Index{down.output} * across.output; }
  [[nodiscard]] Index window_area() const { return Index{down.window} * across.window; }
};

struct Convolution {
  static constexpr std::array<std::string_view, 3> kernel_names{"conv2d", "conv2d_backward_data",
                                                                "conv2d_backward_filter"};

  enum class Pass : unsigned char {
    forward,  ///< x, filters -> y
    data,     ///< dy, filters -> dx
    filter    ///< dy, x -> the filters' gradient
  };

  ElementType type;
  Pass pass;
  int filters;
  Windows windows;
  Index block_cells;  ///< Of the runtime's largest block, which bounds a generous workspace.

  [[nodiscard]] std::size_t kernel_index() const { return static_cast<std::size_t>(pass); }
  [[nodiscard]] Index filter_length() const { return windows.channels * windows.window_area(); }
  /// Of all three operands together.
  [[nodiscard]] Index cells() const {
    return filters * filter_length() + windows.images * (windows.channels * windows.input_area() +
                                                         filters * windows.output_area());
  }
};

/// Forward: x -> y. Backward: dy, and x for a maximum -> dx. Every window meets the image.
struct Pooling {
  static constexpr std::array<std::string_view, 4> kernel_names{
      "average_pool2d", "average_pool2d_backward", "max_pool2d", "max_pool2d_backward"};

  ElementType type;
  bool maximum;
  bool backward;
  Windows windows;

  [[nodiscard]] std::size_t kernel_index() const { return (maximum ? 2 : 0) + (backward ? 1 : 0); }
};

/// Forward: the inputs up to `initial_cell` -> y, the last hidden state, the last cell state.
/// Backward: all inputs -> the gradients of x, of both initial states, and of the three weights,
/// which follow each other in one block.
struct Lstm {
  static constexpr std::array<std::string_view, 2> kernel_names{"lstm", "lstm_backward"};

  enum Input : unsigned char {
    data,
    input_weights,
    recurrent_weights,
    bias,
    initial_hidden,
    initial_cell,
    output_gradient,
    last_hidden_gradient,
    last_cell_gradient
  };
  enum Output : unsigned char { sequence, hidden_state, cell_state, weights };
  static constexpr int gates = 4;  ///< Input, forget, candidate, output.

  ElementType type;
  bool backward;
  int sequences, steps, inputs, hidden;

  [[nodiscard]] std::size_t kernel_index() const { return backward ? 1 : 0; }
  [[nodiscard]] Index recurrent_offset() const { return Index{gates} * hidden * inputs; }
  [[nodiscard]] Index bias_offset() const {
    return recurrent_offset() + Index{gates} * hidden * hidden;
  }
  [[nodiscard]] Index weight_cells() const { return bias_offset() + Index{gates} * hidden; }
};

/// A cell per channel -> cells [first, first + count) of an image that repeats each `area` times.
struct SpreadChannels {
  static constexpr std::string_view kernel_name = "spread channels";

  ElementType type;
  Index area, first, count;
};

/// One image -> the sum of each channel.
struct SumChannels {
  static constexpr std::string_view kernel_name = "sum channels";

  ElementType type;
  Index channels, area;
};

}  // namespace spillway::kernels::nn
