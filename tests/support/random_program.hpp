#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "tests/support/host_matrix.hpp"

namespace spillway::test {
namespace steps {
struct Step;
}

/// Any run of so many seeds has every kind of step, in programs of ten operations or more. It is
/// odd, so that further runs pair each kind with the other type, and with sparse inputs.
inline constexpr std::uint64_t covering_seeds = 19;

/// A seeded graph of operations on matrices of up to a few hundred KiB, with its reference results.
/// It draws on every public operation, drops values after their last use
/// and evaluates some early. It knows nothing of the runtime's options.
class RandomProgram {
 public:
  /// Even seeds compute in `double`, odd ones in `float`. Of every four seeds, the middle two also
  /// have sparse inputs.
  RandomProgram(Seed seed, std::size_t operations);
  RandomProgram(const RandomProgram&) = delete;
  RandomProgram& operator=(const RandomProgram&) = delete;
  ~RandomProgram();

  /// Runs the program and reads its results.
  [[nodiscard]] std::vector<HostMatrix> run(Runtime& runtime) const;

  /// Runs the same graph on the same shapes, with other scalars, seeds and offsets.
  void run_with_other_parameters(Runtime& runtime) const;

  /// Compares the results of `run` with the reference, within error bounds carried step by step.
  [[nodiscard]] testing::AssertionResult check(const std::vector<HostMatrix>& results) const;

  /// Whether cuSOLVER or cuDNN wants a workspace for it, whatever the size of the blocks.
  [[nodiscard]] bool needs_workspaces() const;

  /// The names of its kinds of step, and of all that there are.
  [[nodiscard]] std::set<std::string> kinds() const;
  [[nodiscard]] static std::set<std::string> all_kinds();

  /// One line per step, for failure messages.
  [[nodiscard]] std::string listing() const;

 private:
  Seed seed_;
  std::vector<steps::Step> steps_;
};

/// How many seeds to try: `SPILLWAY_TEST_SEEDS` if it is set, else `usual`.
[[nodiscard]] std::uint64_t seed_count(std::uint64_t usual);

}  // namespace spillway::test
