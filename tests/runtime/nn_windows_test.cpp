// Convolution and pooling, against worked values and plain loops.
#include <gmock/gmock.h>

#include <cmath>
#include <spillway/nn.hpp>
#include <vector>

#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using testing::HasSubstr;

SPILLWAY_SUITE(NnConvolution, all_configurations());
SPILLWAY_SUITE(NnPooling, all_configurations());

/// Calls `visit(place, tap, pixel)` for each cell of each window that lies within one channel.
template <class Layer, class Visit>
void for_each_tap(const Layer& layer, Visit visit) {
  const nn::ImageShape output = layer.output();
  for (Index place = 0; place < output.height * output.width; ++place) {
    for (Index tap = 0; tap < layer.window.height * layer.window.width; ++tap) {
      const Index row = place / output.width * layer.stride.height + tap / layer.window.width -
                        layer.padding.height;
      const Index col = place % output.width * layer.stride.width + tap % layer.window.width -
                        layer.padding.width;
      if (row >= 0 && row < layer.input.height && col >= 0 && col < layer.input.width) {
        visit(place, tap, row * layer.input.width + col);
      }
    }
  }
}

Index area_of(const nn::ImageShape& image) { return image.height * image.width; }

template <Real T>
void check_convolution(Runtime& runtime, const nn::Conv2d& layer, Index images) {
  const Index taps = layer.window.height * layer.window.width;
  const Index places = area_of(layer.output());
  const HostMatrix x = random_matrix(images, layer.input.cells(), Seed{1});
  const HostMatrix w = random_matrix(layer.filters, layer.input.channels * taps, Seed{2});
  const HostMatrix dy = random_matrix(images, layer.output().cells(), Seed{3});
  HostMatrix y(images, dy.cols());
  HostMatrix dx(images, x.cols());
  HostMatrix dw(w.rows(), w.cols());
  for_each_tap(layer, [&](Index place, Index tap, Index pixel) {
    for (Index n = 0; n < images; ++n) {
      for (Index f = 0; f < layer.filters; ++f) {
        for (Index c = 0; c < layer.input.channels; ++c) {
          const Index from = c * area_of(layer.input) + pixel;
          y(n, f * places + place) += w(f, c * taps + tap) * x(n, from);
          dx(n, from) += w(f, c * taps + tap) * dy(n, f * places + place);
          dw(f, c * taps + tap) += x(n, from) * dy(n, f * places + place);
        }
      }
    }
  });
  // Random terms add up to about the root of their count. The factor leaves room for the transforms
  // of cuDNN's fast algorithms, but not for TF32, whose rounding is 8192 times as coarse.
  const auto tolerance = [](Index terms) { return rounding_tolerance<T>(256, std::sqrt(terms)); };
  const Matrix<T> images_in = upload<T>(runtime, x);
  const Matrix<T> filters = upload<T>(runtime, w);
  const Matrix<T> gradient = upload<T>(runtime, dy);
  EXPECT_TRUE(matches(nn::conv2d(images_in, filters, layer), y, tolerance(w.cols())));
  EXPECT_TRUE(matches(nn::conv2d_backward_data(gradient, filters, layer), dx,
                      tolerance(layer.filters * taps)));
  EXPECT_TRUE(matches(nn::conv2d_backward_filter(gradient, images_in, layer), dw,
                      tolerance(images * places)));
}

TEST_P(NnConvolution, WorkedValues) {
  const nn::Conv2d layer{.input = {1, 3, 3}, .filters = 1, .window = 2};
  const auto x = upload(table({{1, 2, 3, 4, 5, 6, 7, 8, 9}}));
  const auto w = upload(table({{1, 2, 3, 4}}));
  const auto dy = upload(table({{1, 0, 0, 2}}));
  const Tolerance close{.absolute = 1e-12};
  EXPECT_TRUE(matches(nn::conv2d(x, w, layer), table({{37, 47, 67, 77}}), close));
  EXPECT_TRUE(
      matches(nn::conv2d_backward_data(dy, w, layer), table({{1, 2, 0, 3, 6, 4, 0, 6, 8}}), close));
  EXPECT_TRUE(matches(nn::conv2d_backward_filter(dy, x, layer), table({{11, 14, 20, 23}}), close));

  const nn::Conv2d padded{.input = {1, 3, 3}, .filters = 1, .window = 2, .stride = 2, .padding = 1};
  EXPECT_EQ(padded.output(), (nn::ImageShape{1, 2, 2}));
  EXPECT_TRUE(matches(nn::conv2d(x, w, padded), table({{4, 18, 36, 77}}), close));
}

TEST_P(NnConvolution, MatchesPlainLoops) {
  const std::vector<std::pair<nn::Conv2d, Index>> cases{
      {{.input = {1, 1, 1}, .filters = 1, .window = 1}, 1},
      {{.input = {3, 7, 6}, .filters = 4, .window = 3, .padding = 1}, 11},
      {{.input = {2, 9, 8}, .filters = 3, .window = {2, 3}, .stride = {3, 2}, .padding = {0, 2}},
       37},
      {{.input = {2, 3, 4}, .filters = 2, .window = 1, .padding = 1}, 5},
      {{.input = {2, 2, 2}, .filters = 5, .window = 4, .stride = 2, .padding = 2}, 3},
      // Few channels, with several tiles of filters and of taps, and several chunks of places.
      {{.input = {3, 17, 15}, .filters = 35, .window = 5, .padding = 2}, 9},
      {{.input = {5, 9, 8}, .filters = 3, .window = {2, 3}, .stride = {3, 2}, .padding = {0, 2}},
       7},
      // An image, and the filters, are each larger than a tiny block.
      {{.input = {6, 14, 14}, .filters = 8, .window = 5, .padding = 2}, 3}};
  for (const auto& [layer, images] : cases) {
    SCOPED_TRACE(testing::Message() << images << " images of " << layer.input.cells());
    check_convolution<float>(rt(), layer, images);
    check_convolution<double>(rt(), layer, images);
  }
}

TEST_P(NnConvolution, TakesTransposedSlicedAndSparseOperands) {
  const nn::Conv2d layer{.input = {2, 4, 4}, .filters = 3, .window = 3};
  const HostMatrix x = random_integers(50, 32, Seed{1});
  const HostMatrix w = random_integers(3, 18, Seed{2});
  const auto flipped = [&](const HostMatrix& host) {
    return upload(tabulate(host.cols(), host.rows(), [&](Index i, Index j) { return host(j, i); }));
  };
  const Matrix<double> wanted = nn::conv2d(upload(x), upload(w), layer);
  const Tolerance close{.absolute = 1e-10};
  EXPECT_TRUE(matches(nn::conv2d(flipped(x).t(), flipped(w).t(), layer), download(wanted), close));
  EXPECT_TRUE(matches(nn::conv2d(upload(x).to_sparse(), upload(w).to_sparse(), layer),
                      download(wanted), close));
  EXPECT_TRUE(matches(nn::conv2d(upload(x).slice({5, 43}), upload(w), layer),
                      download(wanted.slice({5, 43})), close));
}

/// Runs each pass on ones, and again with one cell of one example changed to `odd`. That must
/// change just the results that have it as a term.
void check_reach_of(Runtime& runtime, Index window, Index images, float odd) {
  SCOPED_TRACE(testing::Message() << odd << " among " << images << " images, window " << window);
  constexpr Index channels = 32;
  const nn::Conv2d layer{
      .input = {channels, 14, 14}, .filters = channels, .window = window, .padding = window / 2};
  const auto filters = runtime.full<float>(channels, channels * window * window, 1);
  const auto ones = runtime.full<float>(images, layer.input.cells(), 1);
  auto x = ones;
  x.set({3, 4}, {1, 2}, runtime.full<float>(1, 1, odd));  // In the top row, beside the corner.
  const Index reached = channels * (window / 2 + 1) * (window / 2 + 2);
  const auto changed = [](const Matrix<float>& got, const Matrix<float>& usual) {
    return logical_not(abs(got - usual) < 1e-3F * usual).nnz();
  };
  EXPECT_EQ(changed(nn::conv2d(x, filters, layer), nn::conv2d(ones, filters, layer)), reached);
  EXPECT_EQ(changed(nn::conv2d_backward_data(x, filters, layer),
                    nn::conv2d_backward_data(ones, filters, layer)),
            reached);
  EXPECT_EQ(changed(nn::conv2d_backward_filter(ones, x, layer),
                    nn::conv2d_backward_filter(ones, ones, layer)),
            reached);
}

// Shapes for which cuDNN uses transforms.
TEST_P(NnConvolution, ACellReachesOnlyTheWindowsThatHoldIt) {
  const bool has_large_panels = on_gpu() && !options().block_size;
  for (const float odd : {NAN, INFINITY, 1e30F}) {
    check_reach_of(rt(), 3, 4, odd);
    if (has_large_panels) check_reach_of(rt(), 5, 512, odd);
  }
}

TEST_P(NnConvolution, AnEmptyBatch) {
  const nn::Conv2d layer{.input = {2, 4, 4}, .filters = 3, .window = 3};
  const auto x = rt().zeros<float>(0, 32);
  const auto w = rt().zeros<float>(3, 18);
  const Matrix<float> y = nn::conv2d(x, w, layer);
  EXPECT_TRUE(identical(y, HostMatrix(0, 12)));
  EXPECT_TRUE(identical(nn::conv2d_backward_data(y, w, layer), HostMatrix(0, 32)));
  EXPECT_TRUE(identical(nn::conv2d_backward_filter(y, x, layer), HostMatrix(3, 18)));
}

TEST_P(NnConvolution, RefusesBadArguments) {
  const nn::Conv2d good{.input = {2, 4, 4}, .filters = 3, .window = 3};
  const auto x = rt().zeros<float>(5, 32);
  const auto w = rt().zeros<float>(3, 18);
  const auto with = [&](auto change) {
    nn::Conv2d layer = good;
    change(layer);
    return [=] { return nn::conv2d(x, w, layer); };
  };
  using Layer = nn::Conv2d;
  EXPECT_THAT(failure_of<ArgumentError>(with([](Layer& l) { l.stride.width = 0; })),
              HasSubstr("conv2d: stride.width is 0"));
  EXPECT_THAT(failure_of<ArgumentError>(with([](Layer& l) { l.padding = -1; })),
              HasSubstr("padding.height is -1"));
  EXPECT_THAT(failure_of<ArgumentError>(with([](Layer& l) { l.padding = highest_index; })),
              HasSubstr("below 2^31"));
  EXPECT_THAT(failure_of<ArgumentError>(with([](Layer& l) { l.filters = 0; })),
              HasSubstr("filters is 0"));
  EXPECT_THAT(failure_of<ShapeError>(with([](Layer& l) { l.window = 5; })),
              HasSubstr("window.height is 5, but the input has only 4"));
  EXPECT_THAT(failure_of<ShapeError>(with([](Layer& l) { l.input = {2, 32768, 32768}; })),
              HasSubstr("2 x 32768 x 32768 cells"));
  EXPECT_THAT(failure_of<ShapeError>(with([](Layer& l) { l.input.width = 5; })),
              HasSubstr("x is 5 x 32, but must be 5 x 40"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::conv2d(x, w.t(), good); }),
              HasSubstr("filters is 18 x 3, but must be 3 x 18"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::conv2d_backward_data(x, w, good); }),
              HasSubstr("conv2d_backward_data: dy is 5 x 32"));
  EXPECT_THAT(failure_of<ShapeError>(
                  [&] { return nn::conv2d_backward_filter(rt().zeros<float>(4, 12), x, good); }),
              HasSubstr("dy is 4 x 12, but must be 5 x 12"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return nn::conv2d(x, Matrix<float>(), good); }),
              HasSubstr("holds nothing"));
}

/// Small whole numbers make many ties, and some cells are NaN.
template <Real T>
void check_max_pooling(Runtime& runtime, const nn::Pool2d& layer, Index images) {
  HostMatrix x = random_integers(images, layer.input.cells(), Seed{1}, -3, 0);
  for (Index i = 5; i < images * x.cols(); i += 23) x(i / x.cols(), i % x.cols()) = not_a_number;
  const HostMatrix dy = random_integers(images, layer.output().cells(), Seed{2});
  HostMatrix y(images, dy.cols());
  HostMatrix dx(images, x.cols());
  const Index places = area_of(layer.output());
  for (Index n = 0; n < images; ++n) {
    for (Index c = 0; c < layer.input.channels; ++c) {
      std::vector<Index> winners(places, -1);
      for_each_tap(layer, [&](Index place, Index /*tap*/, Index pixel) {
        const Index cell = c * area_of(layer.input) + pixel;
        Index& winner = winners[place];
        if (winner < 0 || x(n, cell) > x(n, winner) ||
            (std::isnan(x(n, cell)) && !std::isnan(x(n, winner)))) {
          winner = cell;
        }
      });
      for (Index place = 0; place < places; ++place) {
        y(n, c * places + place) = x(n, winners[place]);
        dx(n, winners[place]) += dy(n, c * places + place);
      }
    }
  }
  const Matrix<T> input = upload<T>(runtime, x);
  EXPECT_TRUE(matches(nn::max_pool2d(input, layer), y));
  EXPECT_TRUE(matches(nn::max_pool2d_backward(upload<T>(runtime, dy), input, layer), dx));
}

template <Real T>
void check_average_pooling(Runtime& runtime, const nn::Pool2d& layer, Index images) {
  const HostMatrix x = random_matrix(images, layer.input.cells(), Seed{1});
  const HostMatrix dy = random_matrix(images, layer.output().cells(), Seed{2});
  HostMatrix y(images, dy.cols());
  HostMatrix dx(images, x.cols());
  const Index taps = layer.window.height * layer.window.width;
  const Index places = area_of(layer.output());
  for_each_tap(layer, [&](Index place, Index /*tap*/, Index pixel) {
    for (Index n = 0; n < images; ++n) {
      for (Index c = 0; c < layer.input.channels; ++c) {
        y(n, c * places + place) += x(n, c * area_of(layer.input) + pixel) / taps;
        dx(n, c * area_of(layer.input) + pixel) += dy(n, c * places + place) / taps;
      }
    }
  });
  const Tolerance tolerance = rounding_tolerance<T>(taps + 1, 1);
  EXPECT_TRUE(matches(nn::average_pool2d(upload<T>(runtime, x), layer), y, tolerance));
  EXPECT_TRUE(matches(nn::average_pool2d_backward(upload<T>(runtime, dy), layer), dx, tolerance));
}

/// Windows that tile, leave a rim, tile the padding too, overlap, leave gaps, and take everything.
std::vector<nn::Pool2d> pooling_layers() {
  return {{.input = {3, 6, 4}, .window = 2},
          {.input = {2, 7, 5}, .window = 2},
          {.input = {2, 5, 6}, .window = 2, .stride = {1, 3}},
          {.input = {2, 4, 4}, .window = 3, .padding = 1},
          {.input = {2, 7, 8}, .window = 3, .stride = {2, 1}, .padding = {1, 2}},
          {.input = {1, 8, 9}, .window = {1, 2}, .stride = 3},
          {.input = {5, 3, 4}, .window = {3, 4}}};
}

TEST_P(NnPooling, WorkedValues) {
  const nn::Pool2d layer{.input = {1, 2, 4}, .window = 2};
  EXPECT_EQ(layer.output(), (nn::ImageShape{1, 1, 2}));
  const auto x = upload(table({{1, 5, 2, 7, 3, 3, 7, 0}}));
  const auto dy = upload(table({{4, 8}}));
  EXPECT_TRUE(matches(nn::max_pool2d(x, layer), table({{5, 7}})));
  EXPECT_TRUE(matches(nn::max_pool2d_backward(dy, x, layer), table({{0, 4, 0, 8, 0, 0, 0, 0}})));
  EXPECT_TRUE(matches(nn::average_pool2d(x, layer), table({{3, 4}})));
  EXPECT_TRUE(matches(nn::average_pool2d_backward(dy, layer), table({{1, 1, 2, 2, 1, 1, 2, 2}})));
}

TEST_P(NnPooling, PaddingIsNeverTheMaximumButCountsInTheAverage) {
  const nn::Pool2d layer{.input = {1, 2, 2}, .window = 2, .padding = 1};
  const auto x = upload(table({{-4, -8, -12, -16}}));
  EXPECT_TRUE(matches(nn::max_pool2d(x, layer), table({{-4, -8, -12, -16}})));
  EXPECT_TRUE(matches(nn::average_pool2d(x, layer), table({{-1, -2, -3, -4}})));
}

TEST_P(NnPooling, InfinitiesAreCellsLikeAnyOther) {
  const nn::Pool2d layer{.input = {1, 1, 6}, .window = {1, 2}};
  const auto x =
      upload<float>(table({{-infinity, -infinity, 1, infinity, infinity, not_a_number}}));
  EXPECT_TRUE(matches(nn::max_pool2d(x, layer), table({{-infinity, infinity, not_a_number}})));
  EXPECT_TRUE(matches(nn::max_pool2d_backward(upload<float>(table({{1, 2, 3}})), x, layer),
                      table({{1, 0, 0, 2, 0, 3}})));
}

TEST_P(NnPooling, MaximaMatchPlainLoopsWithTiesAndNaN) {
  for (const nn::Pool2d& layer : pooling_layers()) {
    SCOPED_TRACE(layer.input.cells());
    check_max_pooling<float>(rt(), layer, 21);
    check_max_pooling<double>(rt(), layer, 21);
  }
}

TEST_P(NnPooling, AveragesMatchPlainLoops) {
  for (const nn::Pool2d& layer : pooling_layers()) {
    SCOPED_TRACE(layer.input.cells());
    check_average_pooling<float>(rt(), layer, 21);
    check_average_pooling<double>(rt(), layer, 21);
  }
}

TEST_P(NnPooling, AnEmptyBatchAndBadArguments) {
  const nn::Pool2d layer{.input = {2, 4, 4}, .window = 2};
  const auto x = rt().zeros<float>(0, 32);
  const Matrix<float> y = nn::max_pool2d(x, layer);
  EXPECT_TRUE(identical(y, HostMatrix(0, 8)));
  EXPECT_TRUE(identical(nn::max_pool2d_backward(y, x, layer), HostMatrix(0, 32)));
  EXPECT_TRUE(identical(nn::average_pool2d_backward(y, layer), HostMatrix(0, 32)));

  EXPECT_THAT(failure_of<ArgumentError>([&] {
                return nn::max_pool2d(x, {.input = {2, 4, 4}, .window = 2, .padding = 2});
              }),
              HasSubstr("max_pool2d: the padding is 2 x 2"));
  EXPECT_THAT(failure_of<ArgumentError>([] { return nn::Pool2d{.input = {2, 4, 4}}.output(); }),
              HasSubstr("Pool2d: window.height is 0"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::average_pool2d(y, layer); }),
              HasSubstr("average_pool2d: x is 0 x 8, but must be 0 x 32"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::max_pool2d_backward(x, x, layer); }),
              HasSubstr("dy is 0 x 32, but must be 0 x 8"));
}

}  // namespace
}  // namespace spillway::test
