#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cstdint>
#include <ostream>

#include "tests/files/file_fixture.hpp"
#include "tests/support/data.hpp"

namespace spillway::test {
namespace {

struct DataSet {
  const char* name;
  Index rows;
  Index cols;
  std::uint64_t checksum;
  Index text_columns = 0;  ///< Before the numbers.
};

void PrintTo(const DataSet& data_set, std::ostream* out) { *out << data_set.name; }

// Depends on every cell's bits and position, except for the sign of a zero.
std::uint64_t checksum_of(const std::vector<double>& cells) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const auto bits = std::bit_cast<std::uint64_t>(cells[i] + 0.0);
    sum += (bits ^ bits >> 32U) * (2 * i + 1);
  }
  return sum;
}

// The checksums are of what numpy.loadtxt, scipy.io.mmread and sklearn's load_svmlight_file return.
constexpr std::array data_sets{
    DataSet{"csv/breast_cancer.csv", 569, 31, 0xC4BE4D6FB1E4E6C3},
    DataSet{"csv/digits.csv", 1797, 65, 0xD4F87F616BEE0000},
    DataSet{"libsvm/heart_scale", 270, 14, 0xA4B492BEB2AB7D22},
    DataSet{"mtx/494_bus.mtx", 494, 494, 0xFEE050D68B3AC183},
    DataSet{"mtx/karate.mtx", 34, 34, 0x23A0AD4623A00000},
    DataSet{"mtx/plskz362.mtx", 362, 362, 0x9E4EBE38E4A8CD4E},
    DataSet{"mtx/rosen7_b.mtx", 264, 1, 0x3875747738753000},
    DataSet{"mtx/west0479.mtx", 479, 479, 0x8CAAC5F161C64B8C},
    DataSet{"nist/certified_coefficients.csv", 29, 2, 0xD43CEF0660347EDD, 2},
    DataSet{"nist/certified_fit.csv", 5, 4, 0xC1982E3BB87A660F, 1},
    DataSet{"nist/certified_univariate.csv", 4, 3, 0x3A15E57B058D0F71, 1},
    DataSet{"nist/filip.csv", 82, 2, 0xA6B9195A13F8142E},
    DataSet{"nist/longley.csv", 16, 7, 0x67AD18C92C80A16F},
    DataSet{"nist/norris.csv", 36, 2, 0x1BD74071FDFF4CE1},
    DataSet{"nist/numacc1.csv", 3, 1, 0x4C7BA950CC7BA950},
    DataSet{"nist/numacc2.csv", 1001, 1, 0x9234BAFE001E9038},
    DataSet{"nist/numacc3.csv", 1001, 1, 0x89EDAE5FE04CB77A},
    DataSet{"nist/numacc4.csv", 1001, 1, 0x153888B38409BC4A},
    DataSet{"nist/pontius.csv", 40, 2, 0x56B513A9FBD348C2},
    DataSet{"nist/wampler1.csv", 21, 2, 0x0C6C0FB68C6C0DD0},
};

class RealData : public testing::TestWithParam<DataSet> {};

TEST_P(RealData, ReadsAsInPython) {
  const DataSet& wanted = GetParam();
  const auto path = data_file(wanted.name);
  if (!path) GTEST_SKIP() << wanted.name << " is not there; see SPILLWAY_TEST_DATA";
  ReadOptions options;
  for (Index col = 0; wanted.text_columns > 0 && col < wanted.cols; ++col) {
    options.columns.emplace_back(wanted.text_columns + col);
  }
  const Loaded loaded = load(*path, options, type_of<double>);
  EXPECT_EQ(loaded.rows, wanted.rows);
  EXPECT_EQ(loaded.cols, wanted.cols);
  EXPECT_EQ(checksum_of(cells_of(loaded)), wanted.checksum);
  EXPECT_TRUE(load(*path, options, type_of<double>, {3, 1000, 17}) == loaded);
}

INSTANTIATE_TEST_SUITE_P(Files, RealData, testing::ValuesIn(data_sets));

}  // namespace
}  // namespace spillway::test
