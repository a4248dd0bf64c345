// A convolutional network, trained on images. A batch that is large against the block size is
// sharded over the devices and ranks, and the weights come out the same however many there are.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <string>
#include <utility>

#include "arguments.hpp"
#include "classify/idx.hpp"
#include "network.hpp"

namespace lenet {
namespace {

using sw::Index;

// Every rank makes the same reads, so the arguments are computed on all of them. The first prints.
template <class... Values>
void say(const sw::Runtime& rt, fmt::format_string<Values...> format, Values&&... values) {
  if (rt.rank() == 0) fmt::print(format, std::forward<Values>(values)...);
}

struct Examples {
  nn::ImageShape shape;
  Matrix images;
  Labels labels;
};

Examples load(sw::Runtime& rt, const std::filesystem::path& folder, const std::string& part) {
  const auto images = classify::read_idx(folder / (part + "-images-idx3-ubyte"), 3);
  const auto labels = classify::read_idx(folder / (part + "-labels-idx1-ubyte"), 1);
  if (images.rows != labels.rows || images.rows == 0) {
    throw sw::FileError{fmt::format("{}: {} has {} images and {} labels", folder.string(), part,
                                    images.rows, labels.rows)};
  }
  const std::vector<float> pixels(images.cells.begin(), images.cells.end());
  const std::vector<Index> classes(labels.cells.begin(), labels.cells.end());
  return {{1, images.cols / images.width, images.width},
          rt.from_host<float>(images.rows, images.cols, pixels),
          rt.from_host<Index>(labels.rows, 1, classes)};
}

// Up in a line for the first fifth of training, then down in a line to 0.
float learning_rate(Index step, Index steps) {
  const float progress = (static_cast<float>(step) + 0.5F) / static_cast<float>(steps);
  return 0.06F * std::min(progress / 0.2F, (1 - progress) / 0.8F);
}

// Images that do not fill an epoch's last batch are left out of it. Returns the number of steps.
Index train(sw::Runtime& rt, Network& network, const Examples& data, const Arguments& arguments) {
  const Index size = std::min(arguments.batch_size, data.images.rows());
  const Index batches = data.images.rows() / size;
  const Index steps = arguments.steps > 0 ? arguments.steps : arguments.epochs * batches;
  for (Index epoch = 0; epoch * batches < steps; ++epoch) {
    const Index count = std::min(batches, steps - epoch * batches);
    const Labels order = rt.permutation(data.images.rows(), epoch).slice({0, count * size});
    const Matrix images = take_rows(data.images, order).eval();
    const Labels labels = take_rows(data.labels, order).eval();
    Matrix loss;
    for (Index i = 0; i < count; ++i) {
      const sw::Range batch{i * size, (i + 1) * size};
      loss = network.train(images.slice(batch), labels.slice(batch),
                           learning_rate(epoch * batches + i, steps));
    }
    say(rt, "epoch {}: loss {:.4f} on the last batch\n", epoch + 1, loss.item());
  }
  return steps;
}

double accuracy(const Network& network, const Examples& data, const Arguments& arguments) {
  const Index count = std::min(arguments.test_images, data.images.rows());
  Index right = 0;
  for (Index first = 0; first < count; first += arguments.batch_size) {
    const sw::Range batch{first, std::min(count, first + arguments.batch_size)};
    const Labels guesses = argmax(network.logits(data.images.slice(batch)), sw::per_row);
    right += sum(guesses == data.labels.slice(batch)).item();
  }
  return static_cast<double>(right) / static_cast<double>(count);
}

// FNV-1a, a cell's bits at a time.
std::uint64_t hash(const std::vector<Matrix>& matrices) {
  std::uint64_t state = 0xcbf29ce484222325;
  for (const Matrix& matrix : matrices) {
    for (const float cell : matrix.to_vector()) {
      state = (state ^ std::bit_cast<std::uint32_t>(cell)) * 0x100000001b3;
    }
  }
  return state;
}

void run(const Arguments& arguments) {
  sw::Runtime rt;
  say(rt, "devices: {}\n", fmt::join(rt.device_names(), ", "));
  Examples training = load(rt, arguments.data, "train");
  Examples test = load(rt, arguments.data, "t10k");
  if (test.shape != training.shape) {
    throw sw::FileError{
        fmt::format("{}: the images of train and t10k differ in size", arguments.data.string())};
  }
  const float centre = mean(training.images).item();
  const float spread = std::max(sqrt(var(training.images)).item(), 1.0F);
  for (Matrix* images : {&training.images, &test.images}) {
    *images = ((*images - centre) / spread).eval();
  }
  const Index classes = max(training.labels).item() + 1;
  say(rt, "data: {} training images of {} x {}, {} classes\n", training.images.rows(),
      training.shape.height, training.shape.width, classes);

  Network network(rt, training.shape, classes);
  const auto start = std::chrono::steady_clock::now();
  const Index steps = train(rt, network, training, arguments);
  rt.wait();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  say(rt, "time: {:.2f} s for {} steps\n", time.count(), steps);
  say(rt, "memory: {} bytes moved between devices\n", rt.stats().bytes_between_devices);
  say(rt, "test accuracy: {:.4f}\n", accuracy(network, test, arguments));
  say(rt, "weights hash: {:016x}\n", hash(network.parameters()));
}

}  // namespace
}  // namespace lenet

int main(int argc, char** argv) {
  try {
    const lenet::Arguments arguments = lenet::parse_arguments({argv + 1, argv + argc});
    if (arguments.help) {
      std::fputs(lenet::usage, stdout);
    } else {
      lenet::run(arguments);
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lenet: %s\n", error.what());
    return 1;
  }
}
