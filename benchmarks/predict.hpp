// How steps would scale over GPUs that are not at hand. The real planner, posing as one rank, gives
// the host's time and the bytes. Stated rates turn the bytes into time.
#pragma once

#include <vector>

namespace bench {

struct Settings;

/// The machine to predict for, which has a rank for each GPU.
struct Prediction {
  std::vector<int> gpus{8, 64, 1024};
  int gpus_per_node = 8;
  double gib_per_gpu = 8;
  // In GB/s. A link's is what one GPU sends, or receives.
  double memory_rate = 3000, node_rate = 200, network_rate = 40;
  /// In microseconds, for each of the log2(ranks) steps of a collective.
  double node_latency = 5, network_latency = 10;
};

/// Prints a table in Markdown.
void print_prediction(const Prediction& machine, const Settings& settings);

}  // namespace bench
