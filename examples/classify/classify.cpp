// A ridge classifier whose penalty is chosen by cross-validation. The same binary runs on a CPU
// and on every GPU of a server or a cluster, and prints the same weights on all of them.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <spillway/spillway.hpp>
#include <utility>
#include <vector>

#include "arguments.hpp"
#include "dataset.hpp"

namespace classify {
namespace {

using Clock = std::chrono::steady_clock;

// Every rank makes the same reads, so the arguments are computed on all of them. The first prints.
template <class... Values>
void say(const sw::Runtime& rt, fmt::format_string<Values...> format, Values&&... values) {
  if (rt.rank() == 0) fmt::print(format, std::forward<Values>(values)...);
}

// The normal equations of some rows. Those of disjoint rows add up.
struct Equations {
  Matrix gram, right;
};

// The last feature is a constant 1. Leaving its weight unpenalised is the same as centring on
// exactly the rows being fitted, so no fold learns anything from the mean of its held-out rows.
Matrix fit(sw::Runtime& rt, const Equations& equations, double penalty) {
  const sw::Index n = equations.gram.rows();
  return solve(equations.gram + penalty * diag(rt.arange<double>(n) < n - 1), equations.right);
}

Matrix accuracy(const Matrix& X, const Labels& labels, const Matrix& weights) {
  return mean((argmax(matmul(X, weights), sw::per_row) == labels).cast<double>());
}

// FNV-1a over the cells' bits.
std::uint64_t hash(const Matrix& matrix) {
  std::uint64_t state = 0xcbf29ce484222325;
  for (const double cell : matrix.to_vector()) {
    for (unsigned shift = 0; shift < 64; shift += 8) {
      state = (state ^ ((std::bit_cast<std::uint64_t>(cell) >> shift) & 0xffU)) * 0x100000001b3;
    }
  }
  return state;
}

void train_and_test(sw::Runtime& rt, const Dataset& data, const std::vector<double>& penalties) {
  const Examples& train = data.train;
  const Matrix Y = (train.labels == rt.arange<sw::Index>(data.classes).t()).cast<double>().eval();

  // One product per fold serves every penalty: the other folds' equations are the total less it.
  const auto parts = rt.parfor_map(0, fold_count, [&](sw::Index fold) {
    const Matrix X = train.features.slice(data.folds[fold]);
    return std::pair{matmul(X.t(), X), matmul(X.t(), Y.slice(data.folds[fold]))};
  });
  Equations total{parts[0].first, parts[0].second};
  for (sw::Index fold = 1; fold < fold_count; ++fold) {
    total.gram += parts[fold].first;
    total.right += parts[fold].second;
  }
  eval(total.gram, total.right);  // Otherwise each iteration below would repeat the sums.

  const auto scores = rt.parfor_map(0, std::ssize(penalties) * fold_count, [&](sw::Index i) {
    const auto& [gram, right] = parts[i % fold_count];
    const sw::Range held_out = data.folds[i % fold_count];
    const Matrix W = fit(rt, {total.gram - gram, total.right - right}, penalties[i / fold_count]);
    return accuracy(train.features.slice(held_out), train.labels.slice(held_out), W);
  });

  std::vector<Matrix> means;
  for (sw::Index p = 0; p < std::ssize(penalties); ++p) {
    const Matrix folds = vstack(scores).slice({p * fold_count, (p + 1) * fold_count});
    means.push_back(mean(folds));
    say(rt, "penalty {:>7g}: folds {:.4f}, mean {:.5f}\n", penalties[p],
        fmt::join(folds.to_vector(), " "), means.back().item());
  }

  const double penalty = penalties[argmax(vstack(means)).item()];
  const Matrix W = fit(rt, total, penalty);
  say(rt, "chosen penalty: {:g}\n", penalty);
  say(rt, "test accuracy: {:.4f}\n", accuracy(data.test.features, data.test.labels, W).item());
  say(rt, "weights hash: {:016x}\n", hash(W));
}

void run(const Arguments& arguments) {
  sw::Runtime rt;
  say(rt, "devices: {}\n", fmt::join(rt.device_names(), ", "));

  const auto start = Clock::now();
  const Dataset data = load_dataset(rt, arguments.data);
  rt.wait();
  const auto loaded = Clock::now();
  say(rt, "data: {} training rows, {} test rows, {} features, {} classes\n",
      data.train.features.rows(), data.test.features.rows(), data.train.features.cols() - 1,
      data.classes);

  train_and_test(rt, data, arguments.penalties);
  using Seconds = std::chrono::duration<double>;
  say(rt, "time: {:.2f} s to load, {:.2f} s to train and test\n", Seconds(loaded - start).count(),
      Seconds(Clock::now() - loaded).count());
  const sw::Stats stats = rt.stats();
  say(rt, "memory: peaks of {} bytes on a device and {} on the host, {} to disk and {} back\n",
      stats.peak_device_bytes, stats.peak_host_bytes, stats.bytes_to_disk, stats.bytes_from_disk);
  if (rt.ranks() > 1) {
    say(rt, "ranks: {}, of which the first sent {} bytes over NCCL and {} over MPI\n", rt.ranks(),
        stats.bytes_over_nccl, stats.bytes_over_mpi);
  }
}

}  // namespace
}  // namespace classify

int main(int argc, char** argv) {
  try {
    const classify::Arguments arguments = classify::parse_arguments({argv + 1, argv + argc});
    if (arguments.help) {
      std::fputs(classify::usage, stdout);
    } else {
      classify::run(arguments);
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "classify: %s\n", error.what());
    return 1;
  }
}
