// Every gradient against finite differences, and whole training steps wherever they run.
#include <cmath>
#include <functional>
#include <spillway/nn.hpp>
#include <vector>

#include "tests/support/pressure.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;
using Many = std::vector<Doubles>;

Cell dot(const HostMatrix& a, const HostMatrix& b) {
  EXPECT_EQ(a.rows(), b.rows());
  EXPECT_EQ(a.cols(), b.cols());
  Cell total = 0;
  for (std::size_t i = 0; i < a.cells().size(); ++i) total += a.cells()[i] * b.cells().at(i);
  return total;
}

class NnGradients : public ConfiguredTest {
 protected:
  /// `backward` takes a gradient for each result of `forward` and then the arguments, and gives a
  /// gradient for each argument. Each must predict central differences in random directions.
  void check(const std::vector<Extents>& shapes, const std::function<Many(const Many&)>& forward,
             const std::function<Many(const Many&, const Many&)>& backward) {
    constexpr Cell nudge = 0x1p-24;
    std::uint64_t seed = 0;
    std::vector<HostMatrix> points;
    Many arguments;
    for (const auto [rows, cols] : shapes) {
      arguments.push_back(upload(points.emplace_back(random_matrix(rows, cols, Seed{++seed}))));
    }
    std::vector<HostMatrix> weights;
    Many incoming;
    for (const Doubles& result : forward(arguments)) {
      weights.push_back(random_matrix(result.rows(), result.cols(), Seed{++seed}));
      incoming.push_back(upload(weights.back()));
    }
    const Many gradients = backward(incoming, arguments);
    ASSERT_EQ(gradients.size(), arguments.size());

    for (std::size_t trial = 0; trial < 2 * arguments.size(); ++trial) {
      const std::size_t which = trial / 2;
      const auto [rows, cols] = shapes[which];
      const HostMatrix direction = random_matrix(rows, cols, Seed{++seed});
      const auto loss_at = [&](Cell distance) {
        Many moved = arguments;
        moved[which] = upload(tabulate(direction.rows(), direction.cols(), [&](Index i, Index j) {
          return points[which](i, j) + distance * direction(i, j);
        }));
        const Many results = forward(moved);
        Cell loss = 0;
        for (std::size_t i = 0; i < results.size(); ++i)
          loss += dot(download(results[i]), weights[i]);
        return loss;
      };
      const auto slope = static_cast<double>((loss_at(nudge) - loss_at(-nudge)) / (2 * nudge));
      EXPECT_NEAR(static_cast<double>(dot(download(gradients[which]), direction)), slope,
                  2e-6 * (1 + std::abs(slope)))
          << "argument " << which;
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Api, NnGradients, testing::ValuesIn(all_configurations()),
                         testing::PrintToStringParamName());

TEST_P(NnGradients, Convolution) {
  const nn::Conv2d layer{
      .input = {2, 6, 5}, .filters = 3, .window = {3, 2}, .stride = {2, 1}, .padding = 1};
  check(
      {{19, 60}, {3, 12}}, [&](const Many& in) { return Many{nn::conv2d(in[0], in[1], layer)}; },
      [&](const Many& d, const Many& in) {
        return Many{nn::conv2d_backward_data(d[0], in[1], layer),
                    nn::conv2d_backward_filter(d[0], in[0], layer)};
      });
}

TEST_P(NnGradients, Pooling) {
  const nn::Pool2d layer{.input = {2, 6, 5}, .window = 3, .stride = 2, .padding = 1};
  check(
      {{19, 60}, {19, 60}},
      [&](const Many& in) {
        return Many{nn::max_pool2d(in[0], layer), nn::average_pool2d(in[1], layer)};
      },
      [&](const Many& d, const Many& in) {
        return Many{nn::max_pool2d_backward(d[0], in[0], layer),
                    nn::average_pool2d_backward(d[1], layer)};
      });
}

TEST_P(NnGradients, BiasReluAndDropout) {
  check(
      {{40, 30}, {1, 3}},
      [](const Many& in) {
        return Many{nn::dropout(nn::relu(nn::add_bias(in[0], in[1])), 0.3, 7)};
      },
      [](const Many& d, const Many& in) {
        const Doubles dx =
            nn::relu_backward(nn::dropout_backward(d[0], 0.3, 7), nn::add_bias(in[0], in[1]));
        return Many{dx, nn::bias_backward(dx, 3)};
      });
}

TEST_P(NnGradients, BatchNormInTraining) {
  for (const Index channels : {3, 30}) {
    check(
        {{40, 30}, {1, channels}, {1, channels}},
        [](const Many& in) { return Many{nn::batch_norm(in[0], in[1], in[2], 0.01).output}; },
        [](const Many& d, const Many& in) {
          const auto statistics = nn::batch_norm(in[0], in[1], in[2], 0.01).statistics;
          const auto [data, scale, shift] =
              nn::batch_norm_backward(d[0], in[0], in[1], statistics, 0.01);
          return Many{data, scale, shift};
        });
  }
}

TEST_P(NnGradients, BatchNormInInference) {
  const nn::ChannelStatistics<double> running{upload(table({{0.5, -1, 0}})),
                                              upload(table({{2, 0.25, 1}}))};
  check(
      {{40, 30}, {1, 3}, {1, 3}},
      [&](const Many& in) { return Many{nn::batch_norm_inference(in[0], in[1], in[2], running)}; },
      [&](const Many& d, const Many& in) {
        const auto [data, scale, shift] =
            nn::batch_norm_inference_backward(d[0], in[0], in[1], running);
        return Many{data, scale, shift};
      });
}

TEST_P(NnGradients, Lstm) {
  const nn::Lstm layer{.steps = 4, .inputs = 3, .hidden = 5};
  check(
      {{37, 12}, {20, 3}, {20, 5}, {1, 20}, {37, 5}, {37, 5}},
      [&](const Many& in) {
        const auto [output, last] = nn::lstm(in[0], {in[1], in[2], in[3]}, layer, {in[4], in[5]});
        return Many{output, last.hidden, last.cell};
      },
      [&](const Many& d, const Many& in) {
        const auto [data, weights, initial] = nn::lstm_backward(
            d[0], in[0], {in[1], in[2], in[3]}, layer, {in[4], in[5]}, {d[1], d[2]});
        return Many{data,         weights.input,  weights.recurrent,
                    weights.bias, initial.hidden, initial.cell};
      });
}

TEST_P(NnGradients, CrossEntropy) {
  const auto labels = upload<Index>(random_integers(70, 1, Seed{9}, 0, 39));
  check(
      {{70, 40}}, [&](const Many& in) { return Many{nn::softmax_cross_entropy(in[0], labels)}; },
      [&](const Many& d, const Many& in) {
        return Many{nn::softmax_cross_entropy_backward(in[0], labels) * d[0]};
      });
}

/// The loss and the gradients of a net with every kind of window, in one column.
template <Real T>
Matrix<T> convolutional_step(Runtime& runtime, Index images) {
  const nn::Conv2d conv{.input = {2, 6, 6}, .filters = 3, .window = 3, .padding = 1};
  const nn::Pool2d highest{.input = conv.output(), .window = 2};
  const nn::Pool2d average{.input = highest.output(), .window = 3};
  const Matrix<T> x = upload<T>(runtime, random_matrix(images, 72, Seed{1}));
  const Matrix<T> filters = upload<T>(runtime, random_matrix(3, 18, Seed{2}));
  const Matrix<T> scale = upload<T>(runtime, random_matrix(1, 3, Seed{3}));
  const auto labels = upload<Index>(runtime, random_integers(images, 1, Seed{4}, 0, 2));

  const Matrix<T> features = nn::conv2d(x, filters, conv);
  const auto [normed, statistics] = nn::batch_norm(features, scale, scale);
  const Matrix<T> logits = nn::average_pool2d(nn::max_pool2d(normed, highest), average);
  const Matrix<T> d_logits = nn::softmax_cross_entropy_backward(logits, labels);
  const auto [d_features, d_scale, d_shift] = nn::batch_norm_backward(
      nn::max_pool2d_backward(nn::average_pool2d_backward(d_logits, average), normed, highest),
      features, scale, statistics);
  return vstack({nn::softmax_cross_entropy(logits, labels), d_scale.t(), d_shift.t(),
                 sum(nn::conv2d_backward_filter(d_features, x, conv), per_row),
                 sum(nn::conv2d_backward_data(d_features, filters, conv), per_row)});
}

template <Real T>
Matrix<T> recurrent_step(Runtime& runtime, Index sequences) {
  const nn::Lstm layer{.steps = 5, .inputs = 6, .hidden = 4};
  const Matrix<T> x = upload<T>(runtime, random_matrix(sequences, 30, Seed{1}));
  const nn::LstmWeights<T> weights{upload<T>(runtime, random_matrix(16, 6, Seed{2})),
                                   upload<T>(runtime, random_matrix(16, 4, Seed{3})),
                                   upload<T>(runtime, random_matrix(1, 16, Seed{4}))};
  const nn::LstmWeights<T> sums =
      nn::lstm_backward(nn::lstm(x, weights, layer).output, x, weights, layer).weights;
  return hstack({sums.input, sums.recurrent, sums.bias.t()});
}

SPILLWAY_SUITE(NnSteps, back_ends());

TEST_P(NnSteps, HaveTheSameBitsForEverySplit) {
  const HostMatrix convolutional = download(convolutional_step<float>(rt(), 100));
  const HostMatrix recurrent = download(recurrent_step<float>(rt(), 100));
  for (const int split : {3, 4}) {
    restart_with_split(split);
    EXPECT_TRUE(identical(convolutional_step<float>(rt(), 100), convolutional));
    EXPECT_TRUE(identical(recurrent_step<float>(rt(), 100), recurrent));
  }
}

TEST_P(NnSteps, InFloatAgreeWithDouble) {
  const Tolerance tolerance{.relative = 1e-4, .absolute = 1e-4};
  EXPECT_TRUE(matches(convolutional_step<float>(rt(), 100),
                      download(convolutional_step<double>(rt(), 100)), tolerance));
  EXPECT_TRUE(matches(recurrent_step<float>(rt(), 100), download(recurrent_step<double>(rt(), 100)),
                      tolerance));
}

TEST_P(NnSteps, RunInLoopBodies) {
  const nn::Conv2d conv{.input = {2, 6, 6}, .filters = 3, .window = 3};
  const Doubles x = upload(random_integers(60, 72, Seed{1}));
  const Doubles filters = upload(random_integers(3, 18, Seed{2}));
  const auto gradient_of = [&](Index part) {
    const Doubles batch = x.slice({20 * part, 20 * part + 20});
    return nn::conv2d_backward_filter(nn::conv2d(batch, filters, conv), batch, conv);
  };
  const Many parts = rt().parfor_map(0, 3, gradient_of);
  for (Index part = 0; part < 3; ++part) {
    EXPECT_TRUE(identical(parts[part], download(gradient_of(part))));
  }
}

SPILLWAY_PRESSURE_SUITE(NnUnderPressure);

TEST_P(NnUnderPressure, ABatchLargerThanTheDevicesKeepsItsBits) {
  constexpr Index images = 16000;  // The convolution's result takes 105 blocks.
  start({.device = 4096, .host = 1024, .block_size = 64_KiB});
  const HostMatrix wanted = download(convolutional_step<float>(rt(), images));
  start({.device = 24, .host = 1024, .split = 2, .block_size = 64_KiB});
  EXPECT_TRUE(identical(convolutional_step<float>(rt(), images), wanted));
  EXPECT_GT(settled_stats().evictions, 0U);
}

TEST_P(NnUnderPressure, SoDoSequences) {
  constexpr Index sequences = 16000;
  start({.device = 4096, .host = 1024, .block_size = 64_KiB});
  const HostMatrix wanted = download(recurrent_step<float>(rt(), sequences));
  // cuDNN alone decides on an LSTM's workspace, which need not shrink with the panel.
  start({.device = on_gpu() ? 1024U : 16U, .host = 1024, .split = 2, .block_size = 64_KiB});
  EXPECT_TRUE(identical(recurrent_step<float>(rt(), sequences), wanted));
}

}  // namespace
}  // namespace spillway::test
