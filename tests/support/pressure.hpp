// For tests that give a runtime less memory than it wants.
#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <spillway/residency.hpp>

#include "tests/support/fixture.hpp"
#include "tests/support/scratch_folder.hpp"

namespace spillway::test {

inline constexpr std::array all_policies{Eviction::planned, Eviction::lru, Eviction::mru,
                                         Eviction::lfu, Eviction::min_evict};

/// A block of `panel_rows` x `panel_cols` doubles. Matrices of eight or more are cut into these.
inline constexpr Bytes panel_size = 256_KiB;
inline constexpr Index panel_rows = 512;
inline constexpr Index panel_cols = 64;

/// The budgets, counted in blocks.
struct Tiers {
  std::uint64_t device = 0;
  std::uint64_t host = 0;
  std::uint64_t disk = 0;
  int split = 1;
  Eviction eviction = Eviction::planned;
  Bytes block_size = panel_size;
};

/// A matrix whose cells count up in row-major order. All its sums are exact.
struct Counting {
  Matrix<double> matrix;
  double first = 0;

  /// Reads every cell on the host, which moves no block.
  [[nodiscard]] testing::AssertionResult reads_back() const;
  /// Adds the cells up on the devices, which brings each block to one.
  [[nodiscard]] testing::AssertionResult adds_up() const;
};

[[nodiscard]] Counting upload_counting(Runtime& runtime, Extents extents, double first = 0);

/// How many of a matrix's blocks have a copy in each kind of tier.
struct Census {
  int on_devices = 0;
  int on_host = 0;
  int on_disk = 0;

  bool operator==(const Census&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Census& census);

[[nodiscard]] Census census(const Matrix<double>& matrix);

/// Gives a test a spill folder of its own, and checks that no peak passes a budget.
class PressureTest : public ConfiguredTest {
 protected:
  void TearDown() override;

  [[nodiscard]] Options options_for(const Tiers& tiers) const;
  /// Replaces the runtime, after checking the peaks of the last one.
  void start(const Tiers& tiers) { start(options_for(tiers)); }
  void start(const Options& budgeted);

  /// The counters, once all started work is done.
  [[nodiscard]] Stats settled_stats();
  void reset_stats();

  [[nodiscard]] Counting panels(Index count, double first = 0) {
    return upload_counting(rt(), {count * panel_rows, panel_cols}, first);
  }

  [[nodiscard]] const ScratchFolder& spill_folder() const { return spill_folder_; }

 private:
  void check_peaks();

  ScratchFolder spill_folder_;
  std::optional<Options> running_;
};

}  // namespace spillway::test

// NOLINTBEGIN(bugprone-macro-parentheses): `suite` is a type's name
/// Declares a `TEST_P` suite of `PressureTest`s that runs on both back ends.
#define SPILLWAY_PRESSURE_SUITE(suite)                                                     \
  using suite = ::spillway::test::PressureTest;                                            \
  INSTANTIATE_TEST_SUITE_P(Api, suite, ::testing::ValuesIn(::spillway::test::back_ends()), \
                           ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
