#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string_view>
#include <vector>

namespace lenet {

inline constexpr const char* usage = R"(usage: lenet [OPTION]... [FOLDER]

Trains a convolutional network to classify images.

  FOLDER           MNIST-style idx files, gzipped or not, with labels that count from 0.
                   The default is /usr/share/datasets/fashion-mnist.
  --epochs N       Passes over the training images. The default is 15.
  --steps N        Trains for this many batches instead.
  --batch-size N   The default is 512.
  --test-images N  Tests on only the first N images.

SPILLWAY_DEVICES and SPILLWAY_SPLIT choose where it runs. Under mpirun it spreads over the ranks.
)";

struct Arguments {
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";
  std::int64_t epochs = 15;
  std::int64_t steps = 0;  ///< 0 leaves it to `epochs`.
  std::int64_t batch_size = 512;
  std::int64_t test_images = std::numeric_limits<std::int64_t>::max();
  bool help = false;
};

/// @throws std::invalid_argument naming the word that is wrong.
[[nodiscard]] Arguments parse_arguments(const std::vector<std::string_view>& words);

}  // namespace lenet
