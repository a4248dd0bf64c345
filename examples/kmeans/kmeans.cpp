// k-means by Lloyd's steps. A step is the argmin of a small product and a sum by group, so the
// points stay on their devices.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <spillway/spillway.hpp>
#include <string>

#include "common/program.hpp"

namespace {

namespace sw = spillway;
using example::require;
using sw::Index;
using Matrix = sw::Matrix<double>;
using Labels = sw::Matrix<Index>;

constexpr const char* usage = R"(usage: kmeans FILE K [--seed N] [--steps N] [--checkpoint PATH]
       kmeans FILE --centres FILE [--steps N] [--checkpoint PATH]
Each row is a point. It starts from K rows drawn at random, or from the given centres.
It stops after 300 steps, or as many as given. With a checkpoint, it saves every step there,
and goes on from the last one saved, on any number of ranks.
)";

struct Clusters {
  Matrix centres, sizes;
  Labels labels;
  Index steps = 0;
  bool settled = false;
};

// |x - c|^2 is |x|^2 - 2 x.c + |c|^2, whose first term is the same for every centre.
Labels nearest(const Matrix& X, const Matrix& C) {
  const Matrix c2 = sum(C * C, sw::per_row).t();
  return argmin(c2 - 2 * matmul(X, C.t()), sw::per_row);
}

Clusters resume(sw::Runtime& rt, const std::string& path, const Matrix& X, const Matrix& start) {
  const sw::Checkpoint saved(rt, path);
  const Clusters found{saved.load<double>("centres"), saved.load<double>("sizes"),
                       saved.load<Index>("labels"), saved.load<Index>("steps").item()};
  require(found.labels.rows() == X.rows() &&
              saved.load<double>("start").to_vector() == start.to_vector(),
          path + " is from a run with other points or another start");
  if (rt.rank() == 0) std::printf("resuming after step %s\n", std::to_string(found.steps).c_str());
  return found;
}

Clusters lloyd(sw::Runtime& rt, const Matrix& X, const Matrix& start, Index most_steps,
               const std::optional<std::string>& checkpoint) {
  const Matrix ones = rt.full<double>(X.rows(), 1, 1);
  Clusters found{start, {}, rt.full<Index>(X.rows(), 1, -1)};
  if (checkpoint && std::filesystem::exists(*checkpoint)) found = resume(rt, *checkpoint, X, start);
  while (found.steps < most_steps) {
    const Labels labels = nearest(X, found.centres).eval();
    found.settled = max(labels != found.labels).item() == 0;
    if (found.settled) break;
    found.labels = labels;
    found.sizes = sum_by_group(ones, labels, start.rows());
    const Matrix means = sum_by_group(X, labels, start.rows()) / found.sizes;
    found.centres = where(found.sizes > 0, means, found.centres).eval();  // Empty ones stay put.
    ++found.steps;
    if (!checkpoint) continue;
    sw::save(*checkpoint, {{"start", start},
                           {"centres", found.centres},
                           {"sizes", found.sizes},
                           {"labels", found.labels},
                           {"steps", rt.full<Index>(1, 1, found.steps)}});
  }
  return found;
}

// The scatter about the origin splits into that within the clusters and that of their centres, if
// each centre is the mean of its points. Returns the first part.
double checked_inertia(const Matrix& X, const Clusters& found) {
  const double within = sum(pow(X - take_rows(found.centres, found.labels), 2)).item();
  const double between = sum(found.sizes * pow(found.centres, 2)).item();
  const double total = sum(X * X).item();
  require(std::abs(within + between - total) <= 1e-9 * total,
          "check failed: the centres are not the means of their points");
  return within;
}

/// Removes an option and its value from the arguments.
std::optional<std::string> take_option(example::Arguments& arguments, const std::string& name) {
  const auto option = std::ranges::find(arguments, name);
  if (option == arguments.end()) return std::nullopt;
  if (option + 1 == arguments.end()) throw example::UsageError{name + " needs a value"};
  std::string value = option[1];
  arguments.erase(option, option + 2);
  return value;
}

void run(const example::Arguments& all_arguments) {
  example::Arguments arguments = all_arguments;
  const auto checkpoint = take_option(arguments, "--checkpoint");
  const Index most_steps =
      example::parse_number("--steps", take_option(arguments, "--steps").value_or("300"), 1);
  const bool given = arguments.size() == 3 && arguments[1] == "--centres";
  const bool seeded = arguments.size() == 4 && arguments[2] == "--seed";
  if (!given && !seeded && arguments.size() != 2) throw example::UsageError{"wrong arguments"};
  Index k = given ? 0 : example::parse_number("K", arguments[1], 1);
  const Index seed = seeded ? example::parse_number("the seed", arguments[3], 0) : 1;

  sw::Runtime rt;
  Matrix X = example::read_finite(rt, arguments[0]).to_dense();
  Matrix start;
  if (given) {
    start = example::read_finite(rt, arguments[2]).to_dense();
    require(start.cols() == X.cols(), "the centres and the points differ in their columns");
    k = start.rows();
  }
  require(k <= X.rows(), "cannot find " + std::to_string(k) + " centres among " +
                             std::to_string(X.rows()) + " points");
  if (!given) start = take_rows(X, rt.permutation(X.rows(), seed).slice({0, k}));

  // Far from the origin, the terms in `nearest` would cancel.
  const Matrix origin = mean(X, sw::per_col);
  X = (X - origin).eval();
  const Clusters found = lloyd(rt, X, (start - origin).eval(), most_steps, checkpoint);
  const double inertia = checked_inertia(X, found);

  const auto centres = (found.centres + origin).to_vector();  // Every rank reads, and one prints.
  const auto sizes = found.sizes.to_vector();
  if (rt.rank() != 0) return;
  std::printf("inertia: %.6g, %s after step %s\n", inertia, found.settled ? "settled" : "stopped",
              std::to_string(found.steps).c_str());
  for (Index i = 0; i < k; ++i) {
    std::printf("size %.0f, centre", sizes[i]);
    for (Index j = 0; j < X.cols(); ++j) std::printf(" %.6g", centres[i * X.cols() + j]);
    std::printf("\n");
  }
}

}  // namespace

int main(int argc, char** argv) {
  return example::run_program("kmeans", usage, {argv + 1, argv + argc}, run);
}
