// The layers without windows, against worked values and plain loops.
#include <gmock/gmock.h>

#include <cmath>
#include <spillway/nn.hpp>
#include <vector>

#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using testing::HasSubstr;

SPILLWAY_SUITE(NnLstm, all_configurations());
SPILLWAY_SUITE(NnCellwise, all_configurations());
SPILLWAY_SUITE(NnBatchNorm, all_configurations());

Cell logistic(Cell x) { return 1 / (1 + std::exp(-x)); }

template <Real T>
void check_lstm(Runtime& runtime, const nn::Lstm& layer, Index sequences) {
  const auto [steps, inputs, units] = layer;
  const HostMatrix x = random_matrix(sequences, steps * inputs, Seed{1});
  const HostMatrix w = random_matrix(4 * units, inputs, Seed{2});
  const HostMatrix r = random_matrix(4 * units, units, Seed{3}, -0.5, 0.5);
  const HostMatrix b = random_matrix(1, 4 * units, Seed{4});
  HostMatrix hidden = random_matrix(sequences, units, Seed{5});
  HostMatrix cell = random_matrix(sequences, units, Seed{6});
  const nn::LstmResult<T> got = nn::lstm(
      upload<T>(runtime, x), {upload<T>(runtime, w), upload<T>(runtime, r), upload<T>(runtime, b)},
      layer, {upload<T>(runtime, hidden), upload<T>(runtime, cell)});

  HostMatrix y(sequences, steps * units);
  for (Index step = 0; step < steps; ++step) {
    const HostMatrix earlier = hidden;
    for (Index n = 0; n < sequences; ++n) {
      for (Index j = 0; j < units; ++j) {
        const auto gate = [&](Index which) {
          const Index unit = which * units + j;
          Cell total = b(0, unit);
          for (Index k = 0; k < inputs; ++k) total += w(unit, k) * x(n, step * inputs + k);
          for (Index k = 0; k < units; ++k) total += r(unit, k) * earlier(n, k);
          return total;
        };
        cell(n, j) = logistic(gate(1)) * cell(n, j) + logistic(gate(0)) * std::tanh(gate(2));
        y(n, step * units + j) = hidden(n, j) = logistic(gate(3)) * std::tanh(cell(n, j));
      }
    }
  }
  const Tolerance tolerance =
      rounding_tolerance<T>(steps * (inputs + units + 4 * function_ulps), 2);
  EXPECT_TRUE(matches(got.output, y, tolerance));
  EXPECT_TRUE(matches(got.last.hidden, hidden, tolerance));
  EXPECT_TRUE(matches(got.last.cell, cell, tolerance));
}

TEST_P(NnLstm, WorkedValues) {
  // The gates are 1/2, 3/4 and 1/4, and the candidate is tanh(x): 3/5 and then 0.
  const Cell third = std::log(Cell{3});
  const nn::LstmWeights<double> weights{upload(table({{0}, {0}, {1}, {0}})),
                                        upload(HostMatrix(4, 1)),
                                        upload(table({{0, third, 0, -third}}))};
  const auto [output, last] = nn::lstm(upload(table({{std::log(Cell{2}), 0}})), weights,
                                       {.steps = 2, .inputs = 1, .hidden = 1});
  const Tolerance close{.absolute = 1e-14};
  EXPECT_TRUE(matches(output, table({{std::tanh(0.3L) / 4, std::tanh(0.225L) / 4}}), close));
  EXPECT_TRUE(matches(last.cell, scalar(0.225L), close));
}

TEST_P(NnLstm, MatchesPlainLoops) {
  for (const auto& [layer, sequences] :
       std::vector<std::pair<nn::Lstm, Index>>{{{1, 1, 1}, 1}, {{4, 3, 5}, 37}, {{3, 20, 17}, 3}}) {
    SCOPED_TRACE(sequences);
    check_lstm<float>(rt(), layer, sequences);
    check_lstm<double>(rt(), layer, sequences);
  }
}

TEST_P(NnLstm, AnEmptyBatchAndBadArguments) {
  const nn::Lstm layer{.steps = 2, .inputs = 3, .hidden = 5};
  const nn::LstmWeights<float> weights{rt().zeros<float>(20, 3), rt().zeros<float>(20, 5),
                                       rt().zeros<float>(1, 20)};
  const auto x = rt().zeros<float>(0, 6);
  const Matrix<float> y = nn::lstm(x, weights, layer).output;
  EXPECT_TRUE(identical(y, HostMatrix(0, 10)));
  EXPECT_TRUE(
      identical(nn::lstm_backward(y, x, weights, layer).weights.recurrent, HostMatrix(20, 5)));

  EXPECT_THAT(failure_of<ArgumentError>([&] { return nn::lstm(x, weights, {65536, 3, 5}); }),
              HasSubstr("lstm: steps is 65536"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::lstm(x, weights, {2, 3, 40000}); }),
              HasSubstr("the weights would have"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::lstm(x, weights, {3, 2, 5}); }),
              HasSubstr("weights.input is 20 x 3, but must be 20 x 2"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::lstm(x, weights, layer, {.cell = x}); }),
              HasSubstr("initial.cell is 0 x 6, but must be 0 x 5"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::lstm_backward(x, x, weights, layer); }),
              HasSubstr("lstm_backward: dy is 0 x 6"));
}

TEST_P(NnCellwise, BiasGoesToEveryCellOfItsChannel) {
  const auto x = upload(table({{1, 2, 3, 4}, {5, 6, 7, 8}}));
  EXPECT_TRUE(identical(nn::add_bias(x, upload(table({{10, 20}}))),
                        table({{11, 12, 23, 24}, {15, 16, 27, 28}})));
  EXPECT_TRUE(identical(nn::bias_backward(x, 2), table({{14, 22}})));
  EXPECT_TRUE(identical(nn::bias_backward(x, 4), table({{6, 8, 10, 12}})));
  EXPECT_TRUE(identical(nn::bias_backward(rt().zeros<double>(0, 4), 2), table({{0, 0}})));

  // Channels that straddle tiny blocks, and are long enough to be summed in parts.
  constexpr Index area = 601;
  const HostMatrix wide = random_integers(9, 3 * area, Seed{1});
  HostMatrix sums(1, 3);
  const HostMatrix shifted = tabulate(9, 3 * area, [&](Index i, Index j) {
    const Index channel = j / area;
    sums(0, channel) += wide(i, j);
    return wide(i, j) + channel;
  });
  EXPECT_TRUE(matches(nn::add_bias(upload<float>(wide), upload<float>(numbered(1, 3))), shifted));
  EXPECT_TRUE(matches(nn::bias_backward(upload<float>(wide), 3), sums));
}

TEST_P(NnCellwise, Relu) {
  const auto x = upload(table({{-2, 0, 3, not_a_number}}));
  const auto dy = upload(table({{infinity, 5, 6, 7}}));
  EXPECT_TRUE(matches(nn::relu(x), table({{0, 0, 3, not_a_number}})));
  EXPECT_TRUE(matches(nn::relu_backward(dy, x), table({{0, 0, 6, 0}})));
}

TEST_P(NnCellwise, DropoutChoosesByTheSeedAndThePlace) {
  const HostMatrix x = random_matrix(70, 45, Seed{1});
  const HostMatrix kept = download(nn::dropout(rt().full<float>(90, 50, 1), 0.75, 9));
  const HostMatrix wanted =
      tabulate(70, 45, [&](Index i, Index j) { return kept(i, j) == 0 ? 0 : 4 * x(i, j); });
  EXPECT_TRUE(identical(nn::dropout(upload<float>(x), 0.75, 9), wanted));
  EXPECT_TRUE(identical(nn::dropout_backward(upload<float>(x), 0.75, 9), wanted));
  EXPECT_TRUE(identical(nn::dropout(upload<float>(x), 0, 9), x));
  EXPECT_TRUE(identical(nn::dropout(rt().zeros<float>(0, 3), 0.5, 9), HostMatrix(0, 3)));
}

TEST_P(NnCellwise, CrossEntropyOfLargeAndInfiniteLogits) {
  const auto logits = upload(table({{1000, 1000, -infinity}, {0, std::log(Cell{3}), -1000}}));
  const auto labels = upload<Index>(table({{0}, {1}}));
  const Tolerance close{.absolute = 1e-14};
  EXPECT_TRUE(
      matches(nn::softmax_cross_entropy(logits, labels), scalar(std::log(8.0L / 3) / 2), close));
  EXPECT_TRUE(matches(nn::softmax_cross_entropy_backward(logits, labels),
                      table({{-0.25, 0.25, 0}, {0.125, -0.125, 0}}), close));

  for (const Cell stray : {-1, 3}) {
    const auto bad = upload<Index>(table({{0}, {stray}}));
    EXPECT_TRUE(matches(nn::softmax_cross_entropy(logits, bad), scalar(not_a_number)));
    EXPECT_TRUE(matches(nn::softmax_cross_entropy_backward(logits, bad),
                        table({{-0.25, 0.25, 0}, {not_a_number, not_a_number, not_a_number}}),
                        close));
  }
  const auto none = rt().zeros<Index>(0, 1);
  EXPECT_TRUE(matches(nn::softmax_cross_entropy(logits.slice({0, 0}), none), scalar(not_a_number)));
  EXPECT_TRUE(
      matches(nn::softmax_cross_entropy_backward(logits.slice({0, 0}), none), HostMatrix(0, 3)));
}

TEST_P(NnCellwise, RefusesBadArguments) {
  const auto x = rt().zeros<float>(5, 6);
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::add_bias(x, rt().zeros<float>(1, 4)); }),
              HasSubstr("add_bias: the columns of a 5 x 6 batch do not divide into 4 channels"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::add_bias(x, rt().zeros<float>(3, 1)); }),
              HasSubstr("bias is 3 x 1, but must be 1 x 3"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::bias_backward(x, 0); }),
              HasSubstr("into 0 channels"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::relu_backward(x.slice({0, 1}), x); }),
              HasSubstr("relu_backward: dy is 1 x 6"));
  for (const double rate : {-0.1, 1.0, std::nan("")}) {
    EXPECT_THAT(failure_of<ArgumentError>([&] { return nn::dropout(x, rate, 1); }),
                HasSubstr("dropout: the rate is"));
  }
  EXPECT_THAT(
      failure_of<ShapeError>([&] { return nn::softmax_cross_entropy(x, rt().zeros<Index>(1, 5)); }),
      HasSubstr("labels is 1 x 5, but must be 5 x 1"));
  EXPECT_THAT(failure_of<ArgumentError>([] { return nn::relu(Matrix<float>()); }),
              HasSubstr("relu: a matrix holds nothing"));
}

TEST_P(NnBatchNorm, WorkedValues) {
  const auto x = upload(table({{1, 1, 0, 8}, {5, 5, 8, 0}}));
  const auto scale = upload(table({{2, 3}}));
  const auto shift = upload(table({{10, 20}}));
  const nn::BatchNormResult<double> batch = nn::batch_norm(x, scale, shift, 0);
  const Tolerance close{.absolute = 1e-13};
  EXPECT_TRUE(matches(batch.output, table({{8, 8, 17, 23}, {12, 12, 23, 17}}), close));
  EXPECT_TRUE(matches(batch.statistics.mean, table({{3, 4}}), close));
  EXPECT_TRUE(matches(batch.statistics.variance, table({{4, 16}}), close));

  const nn::ChannelStatistics<double> running{upload(table({{1, 0}})), upload(table({{3, 15}}))};
  const auto [mean, variance] = nn::update_statistics(running, batch, 0.75);
  EXPECT_TRUE(matches(mean, table({{2.5, 3}}), close));
  EXPECT_TRUE(matches(variance, table({{4.75, 19.75}}), close));
  EXPECT_TRUE(matches(nn::batch_norm_inference(x, scale, shift, running, 1),
                      table({{10, 10, 20, 26}, {14, 14, 26, 20}}), close));
}

TEST_P(NnBatchNorm, StatisticsSpanEveryShardAndSurviveALargeMean) {
  constexpr Index images = 150;
  constexpr Index area = 12;
  // Later rows are higher, so no shard has the statistics of the whole.
  const HostMatrix noise = random_integers(images, 2 * area, Seed{1});
  const HostMatrix x =
      tabulate(images, 2 * area, [&](Index i, Index j) { return 10000 + i + j + noise(i, j); });
  HostMatrix mean(1, 2);
  HostMatrix variance(1, 2);
  const auto average = [&](HostMatrix& result, auto term) {
    for (Index i = 0; i < images; ++i) {
      for (Index j = 0; j < 2 * area; ++j) result(0, j / area) += term(i, j) / (images * area);
    }
  };
  average(mean, x);
  average(variance, [&](Index i, Index j) { return std::pow(x(i, j) - mean(0, j / area), 2); });
  const HostMatrix wanted = tabulate(images, 2 * area, [&](Index i, Index j) {
    return (x(i, j) - mean(0, j / area)) / std::sqrt(variance(0, j / area) + nn::default_epsilon);
  });
  const auto [output, statistics] = nn::batch_norm(
      upload<float>(x), upload<float>(HostMatrix(1, 2, 1)), upload<float>(HostMatrix(1, 2)));
  EXPECT_TRUE(matches(statistics.mean, mean, {.relative = 4 * epsilon<float>}));
  EXPECT_TRUE(matches(statistics.variance, variance, {.relative = 64 * epsilon<float>}));
  EXPECT_TRUE(matches(output, wanted, rounding_tolerance<float>(4, 10000.0L / 40)));
}

TEST_P(NnBatchNorm, AnEmptyBatchAndBadArguments) {
  const auto x = rt().zeros<double>(0, 6);
  const auto ones = upload(HostMatrix(1, 2, 1));
  const nn::BatchNormResult<double> batch = nn::batch_norm(x, ones, ones);
  EXPECT_TRUE(identical(batch.output, HostMatrix(0, 6)));
  EXPECT_TRUE(identical(batch.statistics.mean, HostMatrix(1, 2, not_a_number)));
  EXPECT_TRUE(identical(nn::update_statistics({ones, ones}, batch).mean, HostMatrix(1, 2, 1)));
  EXPECT_TRUE(
      identical(nn::batch_norm_backward(x, x, ones, batch.statistics).scale, HostMatrix(1, 2)));

  const auto three = rt().zeros<double>(1, 3);
  EXPECT_THAT(failure_of<ShapeError>([&] { return nn::batch_norm(x, ones, three); }),
              HasSubstr("batch_norm: shift is 1 x 3, but must be 1 x 2"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return nn::batch_norm(x, ones, ones, -1); }),
              HasSubstr("epsilon is -1"));
  EXPECT_THAT(failure_of<ShapeError>(
                  [&] { return nn::batch_norm_inference(x, ones, ones, {ones, three}); }),
              HasSubstr("statistics.variance is 1 x 3"));
  EXPECT_THAT(
      failure_of<ArgumentError>([&] { return nn::update_statistics({ones, ones}, batch, 2); }),
      HasSubstr("momentum is 2"));
}

}  // namespace
}  // namespace spillway::test
