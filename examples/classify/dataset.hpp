// Labelled data, prepared for a linear model.
#pragma once

#include <filesystem>
#include <spillway/spillway.hpp>
#include <vector>

namespace classify {

namespace sw = spillway;
using Matrix = sw::Matrix<double>;
using Labels = sw::Matrix<sw::Index>;

inline constexpr sw::Index fold_count = 5;

struct Examples {
  Matrix features;  ///< Centred on the training mean and scaled, then a column of ones.
  Labels labels;    ///< A column of class numbers, from 0 in the order of the labels' values.
};

struct Dataset {
  Examples train, test;
  std::vector<sw::Range> folds;  ///< Rows of `train`. Each fold has its share of every class.
  sw::Index classes = 0;
};

/// Reads a folder of idx files, whose pixels are divided by 255, or a CSV file with the label
/// last, whose columns are standardised and of whose classes every fifth row is held out.
/// @throws spillway::FileError naming the file and what is wrong with it.
[[nodiscard]] Dataset load_dataset(sw::Runtime& rt, const std::filesystem::path& path);

}  // namespace classify
