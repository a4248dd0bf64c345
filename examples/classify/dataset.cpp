#include "dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <string>
#include <utility>

#include "idx.hpp"

namespace classify {
namespace {

using Path = std::filesystem::path;
using Rows = std::vector<sw::Index>;

constexpr sw::Index test_period = 5;
constexpr sw::Index fewest_rows = 2 * fold_count;

// Examples on the host. `cells` holds the features alone, row-major.
template <class Cell>
struct Table {
  sw::Index cols = 0;
  std::vector<Cell> cells;
  std::vector<double> labels;
};

[[noreturn]] void fail(const Path& path, const std::string& reason) {
  throw sw::FileError{fmt::format("{}: {}", path.string(), reason)};
}

// The distinct labels, in ascending order.
std::vector<double> find_classes(const Path& path, std::vector<double> labels) {
  if (std::ssize(labels) < fewest_rows) {
    fail(path, fmt::format("too few rows: {}, and {} are needed", labels.size(), fewest_rows));
  }
  const std::size_t rows = labels.size();
  std::sort(labels.begin(), labels.end());
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  if (labels.size() < 2) fail(path, fmt::format("only one class: every label is {}", labels[0]));
  if (labels.size() > rows / 2) {
    fail(path, fmt::format("too many classes: {} in {} rows", labels.size(), rows));
  }
  return labels;
}

// Taking every n-th of these samples all classes evenly, however the file was ordered.
Rows rows_by_class(const std::vector<double>& labels) {
  Rows rows(labels.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::sort(rows, {}, [&](sw::Index row) { return std::pair{labels[row], row}; });
  return rows;
}

// Deals `rows` out like cards and reorders them so that each fold is one range.
std::vector<sw::Range> deal_folds(Rows& rows) {
  Rows dealt;
  std::vector<sw::Range> folds;
  for (sw::Index fold = 0; fold < fold_count; ++fold) {
    const sw::Index begin = std::ssize(dealt);
    for (sw::Index i = fold; i < std::ssize(rows); i += fold_count) dealt.push_back(rows[i]);
    folds.emplace_back(begin, std::ssize(dealt));
  }
  rows = std::move(dealt);
  return folds;
}

// Sends the chosen rows to the devices as `Wire`, which must hold every `Cell` exactly.
template <class Wire, class Cell>
Examples upload(sw::Runtime& rt, const Table<Cell>& table, const Rows& rows,
                const std::vector<double>& classes) {
  std::vector<Wire> cells;
  std::vector<sw::Index> labels;
  cells.reserve(rows.size() * static_cast<std::size_t>(table.cols));
  labels.reserve(rows.size());
  for (const sw::Index row : rows) {
    const auto first = table.cells.begin() + row * table.cols;
    cells.insert(cells.end(), first, first + table.cols);
    const auto found = std::lower_bound(classes.begin(), classes.end(), table.labels[row]);
    labels.push_back(found - classes.begin());
  }
  return {rt.from_host<Wire>(std::ssize(rows), table.cols, cells).template cast<double>(),
          rt.from_host<sw::Index>(std::ssize(rows), 1, labels)};
}

void normalise(sw::Runtime& rt, Dataset& data, const Matrix& scale) {
  const Matrix centre = mean(data.train.features, sw::per_col);
  eval(centre, scale);
  for (Matrix* X : {&data.train.features, &data.test.features}) {
    *X = sw::hstack({(*X - centre) / scale, rt.full<double>(X->rows(), 1, 1)}).eval();
  }
}

Table<std::uint8_t> read_images(const Path& folder, const std::string& part) {
  IdxArray images = read_idx(folder / (part + "-images-idx3-ubyte"), 3);
  const IdxArray labels = read_idx(folder / (part + "-labels-idx1-ubyte"), 1);
  if (images.rows != labels.rows || images.rows == 0) {
    fail(folder, fmt::format("{} has {} images and {} labels", part, images.rows, labels.rows));
  }
  return {images.cols, std::move(images.cells), {labels.cells.begin(), labels.cells.end()}};
}

Dataset load_images(sw::Runtime& rt, const Path& folder) {
  const auto train = read_images(folder, "train");
  const auto test = read_images(folder, "t10k");
  if (train.cols != test.cols) {
    fail(folder, fmt::format("train images have {} pixels, t10k images {}", train.cols, test.cols));
  }
  const std::vector<double> classes = find_classes(folder, train.labels);
  for (const double label : test.labels) {
    if (!std::binary_search(classes.begin(), classes.end(), label)) {
      fail(folder, fmt::format("t10k has the label {}, and train does not", label));
    }
  }

  Rows train_rows = rows_by_class(train.labels);
  Dataset data;
  data.classes = std::ssize(classes);
  data.folds = deal_folds(train_rows);
  data.train = upload<float>(rt, train, train_rows, classes);
  data.test = upload<float>(rt, test, rows_by_class(test.labels), classes);
  normalise(rt, data, rt.full<double>(1, 1, 255));
  return data;
}

Table<double> read_table(sw::Runtime& rt, const Path& path) {
  const Matrix file = rt.read<double>(path, {.format = sw::Format::csv});
  const sw::Index cols = file.cols() - 1;
  if (cols < 1) fail(path, "it needs at least one column of features and one of labels");
  Table<double> table{cols, file.slice(sw::all, {0, cols}).to_vector(),
                      file.slice(sw::all, {cols, cols + 1}).to_vector()};

  for (sw::Index row = 0; row < file.rows(); ++row) {
    const double label = table.labels[row];
    if (!std::isfinite(label) || label != std::trunc(label)) {
      fail(path, fmt::format("data row {}: the label {} is not an integer", row + 1, label));
    }
    for (sw::Index col = 0; col < cols; ++col) {
      if (const double cell = table.cells[row * cols + col]; !std::isfinite(cell)) {
        fail(path, fmt::format("data row {}, column {}: {} is not finite", row + 1, col + 1, cell));
      }
    }
  }
  return table;
}

Dataset load_table(sw::Runtime& rt, const Path& path) {
  const Table<double> table = read_table(rt, path);
  const std::vector<double> classes = find_classes(path, table.labels);
  Rows train_rows;
  Rows test_rows;
  sw::Index seen = 0;
  for (const sw::Index row : rows_by_class(table.labels)) {
    (++seen % test_period == 0 ? test_rows : train_rows).push_back(row);
  }

  Dataset data;
  data.classes = std::ssize(classes);
  data.folds = deal_folds(train_rows);
  data.train = upload<double>(rt, table, train_rows, classes);
  data.test = upload<double>(rt, table, test_rows, classes);

  // Rounding can leave a constant column a tiny variance, so its extremes tell it apart.
  const Matrix& X = data.train.features;
  const Matrix varies = max(X, sw::per_col) > min(X, sw::per_col);
  normalise(rt, data, where(varies, sqrt(var(X, sw::per_col)), 1));
  return data;
}

}  // namespace

Dataset load_dataset(sw::Runtime& rt, const Path& path) {
  if (!std::filesystem::exists(path)) {
    fail(path, "no such file or folder (the default data is Debian's dataset-fashion-mnist)");
  }
  return std::filesystem::is_directory(path) ? load_images(rt, path) : load_table(rt, path);
}

}  // namespace classify
