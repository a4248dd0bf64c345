// Runs a suite once per configuration. A test's name ends in the configuration's, so
// `--gtest_filter='*/cuda_split4'` picks one and `--gtest_filter='*/cuda*'` all that need a GPU.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <iosfwd>
#include <memory>
#include <spillway/spillway.hpp>
#include <string>
#include <vector>

#include "tests/support/compare.hpp"
#include "tests/support/host_matrix.hpp"
#include "tests/support/job.hpp"
#include "tests/support/reference.hpp"

namespace spillway::test {

/// Cuts even small matrices into many ragged blocks: row panels up to 16 doubles wide, else tiles.
inline constexpr Bytes tiny_block_size = 4_KiB;

inline constexpr std::array axes{Axis::whole, per_row, per_col};

struct Configuration {
  std::string name;
  Options options;
};

std::ostream& operator<<(std::ostream& out, const Configuration& configuration);

/// cpu_split1, cpu_split3, cpu_split4, cpu_unfused, cuda_split1, cuda_split4 and cuda_unfused.
[[nodiscard]] std::vector<Configuration> all_configurations();

/// cpu_split1 and cuda_split1, which have the default block size. The others have tiny blocks.
[[nodiscard]] std::vector<Configuration> default_block_configurations();

/// cpu and cuda, with one device and tiny blocks: a base for tests that vary the options.
[[nodiscard]] std::vector<Configuration> back_ends();

/// The same settings for a runtime that stays within this process, even under a launcher.
[[nodiscard]] Options standalone(Options options);

/// Gives a test a runtime, and skips it if that needs a GPU and there is none. In one process the
/// runtime is new. Starting one over NCCL is slow, so on ranks tests share one until they restart.
class RuntimeFixture : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] virtual Options options() const = 0;

  /// On a GPU each distinct fused kernel takes a compilation, so some tests try fewer forms there.
  [[nodiscard]] bool on_gpu() const;

  /// The runtime, which starts on first use.
  Runtime& rt();

  /// Waits for the current runtime, if any, and replaces it.
  void restart(const Options& changed);
  void restart_with_split(int split);

  template <Element T = double>
  [[nodiscard]] Matrix<T> upload(const HostMatrix& host) {
    return test::upload<T>(rt(), host);
  }

 private:
  std::shared_ptr<Runtime> runtime_;
};

class ConfiguredTest : public RuntimeFixture, public testing::WithParamInterface<Configuration> {
 protected:
  [[nodiscard]] Options options() const override { return GetParam().options; }
};

}  // namespace spillway::test

// NOLINTBEGIN(bugprone-macro-parentheses): `suite` is a type's name
/// Declares a `TEST_P` suite that runs on each of `configurations`.
#define SPILLWAY_SUITE(suite, configurations)                               \
  using suite = ::spillway::test::ConfiguredTest;                           \
  INSTANTIATE_TEST_SUITE_P(Api, suite, ::testing::ValuesIn(configurations), \
                           ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
