#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace classify {

inline constexpr const char* usage = R"(usage: classify [--penalty P]... [DATA]

Trains a ridge classifier, choosing the penalty by 5-fold cross-validation.

  DATA         A folder of MNIST-style idx files, gzipped or not, or a CSV file with an integer
               label last, of which a fifth is held out for the test.
               The default is /usr/share/datasets/fashion-mnist.
  --penalty P  A penalty to try; repeat it for more. The default is 0.1, 1, ..., 10000.

SPILLWAY_DEVICES and SPILLWAY_SPLIT choose where it runs. Under mpirun it spreads over the ranks.
)";

struct Arguments {
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";
  std::vector<double> penalties;
  bool help = false;
};

/// @throws std::invalid_argument naming the word that is wrong.
[[nodiscard]] Arguments parse_arguments(const std::vector<std::string_view>& words);

}  // namespace classify
