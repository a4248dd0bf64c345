// The entry points of the layers that slide a window over images: convolution and pooling.
#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>
#include <spillway/nn.hpp>

#include "runtime/api/nn_entry.hpp"
#include "runtime/ops/nn/panels.hpp"

namespace spillway {

// NOLINTBEGIN(google-build-using-namespace): these are their entry points
using namespace runtime;
using namespace runtime::layers;
// NOLINTEND(google-build-using-namespace)

namespace {

using kernels::nn::Convolution;
using kernels::nn::Slide;
using Pass = Convolution::Pass;

Slide checked_slide(std::string_view operation, const std::string& side, Index input, Index window,
                    Index stride, Index padding) {
  check_setting(operation, "input." + side, input, 1);
  check_setting(operation, "window." + side, window, 1);
  check_setting(operation, "stride." + side, stride, 1);
  check_setting(operation, "padding." + side, padding, 0);
  const Index padded = checked_cells(operation, "the padded " + side, {input + 2 * padding});
  if (window > padded) {
    throw ShapeError{fmt::format("{}: window.{} is {}, but the input has only {} with its padding",
                                 operation, side, window, padded)};
  }
  return {static_cast<int>(input), static_cast<int>(window), static_cast<int>(stride),
          static_cast<int>(padding), static_cast<int>((padded - window) / stride + 1)};
}

/// A layer's checked settings.
struct Geometry {
  Geometry(std::string_view operation, const nn::Conv2d& layer)
      : Geometry(operation, layer, layer.filters) {
    filter_length = checked_cells(operation, "a filter", {channels, down.window, across.window});
    checked_cells(operation, "the filters", {layer.filters, filter_length});
  }

  Geometry(std::string_view operation, const nn::Pool2d& layer)
      : Geometry(operation, layer, layer.input.channels) {
    if (down.padding >= down.window || across.padding >= across.window) {
      throw ArgumentError{
          fmt::format("{}: the padding is {} x {}; it must be less than the window, {} x {}",
                      operation, down.padding, across.padding, down.window, across.window)};
    }
  }

  template <class Layer>
  Geometry(std::string_view operation, const Layer& layer, Index channels_out)
      : down(checked_slide(operation, "height", layer.input.height, layer.window.height,
                           layer.stride.height, layer.padding.height)),
        across(checked_slide(operation, "width", layer.input.width, layer.window.width,
                             layer.stride.width, layer.padding.width)),
        channels(layer.input.channels),
        output{channels_out, down.output, across.output} {
    check_setting(operation, "input.channels", channels, 1);
    check_setting(operation, "filters", channels_out, 1);
    x_cols = checked_cells(operation, "an input image", {channels, down.input, across.input});
    y_cols =
        checked_cells(operation, "an output image", {channels_out, down.output, across.output});
  }

  [[nodiscard]] kernels::nn::Windows windows() const {
    return {0, static_cast<int>(channels), down, across};
  }
  [[nodiscard]] Index widest() const { return std::max(x_cols, y_cols); }

  Slide down, across;
  Index channels;
  nn::ImageShape output;
  Index x_cols = 0, y_cols = 0, filter_length = 0;
};

Convolution convolution(const Entry& entry, const Geometry& geometry, Pass pass) {
  return {entry.type(), pass, static_cast<int>(geometry.output.channels), geometry.windows(),
          block_cells(*entry.engine(), entry.type())};
}

kernels::nn::Pooling pooling(const Entry& entry, const Geometry& geometry, bool maximum,
                             bool backward) {
  return {entry.type(), maximum, backward, geometry.windows()};
}

/// A result with a row of `width` cells for each row of the first operand.
Handle map_images(const Entry& entry, const Geometry& geometry, std::vector<LayerOperand> operands,
                  Index width, const LayerProblem& problem) {
  if (rows(operands[0].matrix) == 0) return entry.zeros(0, width);
  return run_layer(problem, std::move(operands), {geometry.widest(), {width}})[0];
}

}  // namespace

nn::ImageShape nn::Conv2d::output() const { return Geometry("Conv2d", *this).output; }
nn::ImageShape nn::Pool2d::output() const { return Geometry("Pool2d", *this).output; }

namespace detail {

Handle conv2d(Handle x, Handle filters, const nn::Conv2d& layer) {
  return call_layer("conv2d", {&x, &filters}, Start::at_once, [&](const Entry& entry) {
    const Geometry geometry(entry.name(), layer);
    entry.expect("x", x, rows(x), geometry.x_cols);
    entry.expect("filters", filters, layer.filters, geometry.filter_length);
    return map_images(entry, geometry, {{std::move(x)}, {std::move(filters), false}},
                      geometry.y_cols, convolution(entry, geometry, Pass::forward));
  });
}

Handle conv2d_backward_data(Handle dy, Handle filters, const nn::Conv2d& layer) {
  return call_layer(
      "conv2d_backward_data", {&dy, &filters}, Start::at_once, [&](const Entry& entry) {
        const Geometry geometry(entry.name(), layer);
        entry.expect("dy", dy, rows(dy), geometry.y_cols);
        entry.expect("filters", filters, layer.filters, geometry.filter_length);
        return map_images(entry, geometry, {{std::move(dy)}, {std::move(filters), false}},
                          geometry.x_cols, convolution(entry, geometry, Pass::data));
      });
}

Handle conv2d_backward_filter(Handle dy, Handle x, const nn::Conv2d& layer) {
  return call_layer("conv2d_backward_filter", {&dy, &x}, Start::at_once, [&](const Entry& entry) {
    const Geometry geometry(entry.name(), layer);
    entry.expect("x", x, rows(x), geometry.x_cols);
    entry.expect("dy", dy, rows(x), geometry.y_cols);
    if (rows(x) == 0) return entry.zeros(layer.filters, geometry.filter_length);
    const Handle sum =
        run_layer(convolution(entry, geometry, Pass::filter), {{std::move(dy)}, {std::move(x)}},
                  {geometry.widest(), {}, layer.filters * geometry.filter_length})[0];
    return unpack(sum, 0, layer.filters, geometry.filter_length);
  });
}

Handle pool2d(PoolKind kind, Handle x, const nn::Pool2d& layer) {
  const bool maximum = kind == PoolKind::maximum;
  return call_layer(maximum ? "max_pool2d" : "average_pool2d", {&x}, Start::at_once,
                    [&](const Entry& entry) {
                      const Geometry geometry(entry.name(), layer);
                      entry.expect("x", x, rows(x), geometry.x_cols);
                      return map_images(entry, geometry, {{std::move(x)}}, geometry.y_cols,
                                        pooling(entry, geometry, maximum, /*backward=*/false));
                    });
}

Handle max_pool2d_backward(Handle dy, Handle x, const nn::Pool2d& layer) {
  return call_layer("max_pool2d_backward", {&dy, &x}, Start::at_once, [&](const Entry& entry) {
    const Geometry geometry(entry.name(), layer);
    entry.expect("x", x, rows(x), geometry.x_cols);
    entry.expect("dy", dy, rows(x), geometry.y_cols);
    return map_images(entry, geometry, {{std::move(dy)}, {std::move(x)}}, geometry.x_cols,
                      pooling(entry, geometry, /*maximum=*/true, /*backward=*/true));
  });
}

Handle average_pool2d_backward(Handle dy, const nn::Pool2d& layer) {
  return call_layer("average_pool2d_backward", {&dy}, Start::at_once, [&](const Entry& entry) {
    const Geometry geometry(entry.name(), layer);
    entry.expect("dy", dy, rows(dy), geometry.y_cols);
    return map_images(entry, geometry, {{std::move(dy)}}, geometry.x_cols,
                      pooling(entry, geometry, /*maximum=*/false, /*backward=*/true));
  });
}

}  // namespace detail
}  // namespace spillway
