#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <vector>

#include "tests/support/host_matrix.hpp"

namespace spillway::test {
namespace steps {
struct Step;
}

/// A seeded graph of operations on matrices of up to a few hundred KiB, with its reference results.
/// It mixes cell-wise work, reductions, products and re-cutting, drops values after their last use
/// and evaluates some early. It knows nothing of the runtime's options.
class RandomProgram {
 public:
  /// Even seeds compute in `double`, odd ones in `float`. Of every four seeds, the middle two also
  /// use sparse matrices.
  RandomProgram(Seed seed, std::size_t operations);
  RandomProgram(const RandomProgram&) = delete;
  RandomProgram& operator=(const RandomProgram&) = delete;
  ~RandomProgram();

  /// Runs the program and reads its results.
  [[nodiscard]] std::vector<HostMatrix> run(Runtime& runtime) const;

  /// Compares the results of `run` with the reference, within error bounds carried step by step.
  [[nodiscard]] testing::AssertionResult check(const std::vector<HostMatrix>& results) const;

  [[nodiscard]] bool factorises() const;

  /// One line per step, for failure messages.
  [[nodiscard]] std::string listing() const;

 private:
  Seed seed_;
  std::vector<steps::Step> steps_;
};

/// How many seeds to try: `SPILLWAY_TEST_SEEDS` if it is set, else `usual`.
[[nodiscard]] std::uint64_t seed_count(std::uint64_t usual);

}  // namespace spillway::test
