#include "runtime/files/csv.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <limits>
#include <random>
#include <spillway/errors.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace spillway {
namespace {

using namespace std::string_view_literals;
using testing::HasSubstr;

class Csv : public testing::Test {
 protected:
  void TearDown() override {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  template <Element T = double>
  files::Table<T> read(std::string_view text, const ReadOptions& options = {}) {
    std::ofstream(path_, std::ios::binary) << text;
    return files::read_csv<T>(path_, options);
  }

  /// The shape and the cells, as in "2x1: 5 nan", or the error's message.
  template <Element T = double>
  std::string outcome(std::string_view text, const ReadOptions& options = {}) {
    try {
      const files::Table<T> table = read<T>(text, options);
      std::string shown = fmt::format("{}x{}:", table.rows, table.cols);
      for (const T cell : table.cells) shown += fmt::format(" {}", cell);
      return shown;
    } catch (const FileError& error) {
      return error.what();
    }
  }

  template <Element T = double>
  void expect_refusal(std::string_view text, std::string_view place, std::string_view advice,
                      const ReadOptions& options = {}) {
    const std::string message = outcome<T>(text, options);
    EXPECT_THAT(message, HasSubstr(fmt::format("{}: {}", path_.string(), place))) << text;
    EXPECT_THAT(message, HasSubstr(std::string(advice))) << text;
  }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / fmt::format("spillway-{}.csv", getpid());
};

TEST_F(Csv, EveryWayOfSavingATableGivesTheSameCells) {
  for (const std::string_view text : {
           "1,2.5\n-3,4\n",
           "1,2.5\n-3,4",
           "a,b\n1,2.5\n-3,4\n",
           "\uFEFF1,2.5\n-3,4\n",
           "\uFEFF\"a\",b\r\n1,2.5\r\n-3,4\r\n",
           "a,b\r1,2.5\r-3,4\r",
           "\n \r\na,b\n\n1,2.5\n \t\n-3,4\n\n\n",
           "\"1\",\"2.5\"\n \"-3\" ,\" 4 \"\n",
           "  1 ,\t2.5\t\n\t-3,  4  \n",
           "+1,+2.5\n-3,+4e+0\n",
           "a\tb\n1\t2.5\n-3\t4\n",
           "1\t2,5\n-3\t4\n",
           "a;b\n1;2.5\n-3;4\n",
           "1;2,5\n-3;4\n",
           "1,\"2,5\"\n-3,4\n",
           "sep=;\r\n1;2,5\r\n-3;4\r\n",
           "length, cm;width, cm\n1;2,5\n-3;4\n",
           "a;b,c\n1,2.5\n-3,4\n",
           "\"a, \"\"b\"\"\n;c\",size 5\"\n1,2.5\n-3,4\n",
           "a,b,\n1,2.5,\n-3,4,\n",
           ",b\n1,2.5\n-3,4\n",
           "温度,größe\n1,2.5\n-3,4\n",
           "# x,1st\n1,2.5\n-3,4\n",
       }) {
    EXPECT_EQ(outcome(text), "2x2: 1 2.5 -3 4") << text;
  }
}

TEST_F(Csv, SmallShapes) {
  EXPECT_EQ(outcome("7"), "1x1: 7");
  EXPECT_EQ(outcome("y\n1\n\n2\n"), "2x1: 1 2");
  EXPECT_EQ(outcome("1,2,3"), "1x3: 1 2 3");
  EXPECT_EQ(outcome("a,b,c\n"), "0x3:");
}

TEST_F(Csv, SpellingsOfReals) {
  EXPECT_EQ(read(".11019,0.4E-03,-.5,5.,007,1e-999").cells,
            (std::vector{0.11019, 0.0004, -0.5, 5.0, 7.0, 0.0}));
  EXPECT_EQ(outcome("nan,NaN,inf,+Inf,-Infinity"), "1x5: nan nan inf inf -inf");
  // Rounding to double first would give 1.
  EXPECT_EQ(read<float>("1.00000005960464477539062500001").cells[0], 0x1.000002p0F);
}

TEST_F(Csv, MissingValuesAreNan) {
  EXPECT_EQ(outcome("1,,NA\n,\"\",2\n#N/A,3,\n"), "3x3: 1 nan nan nan nan 2 nan 3 nan");
  EXPECT_EQ(outcome("\t1\n2\t\n"), "2x2: nan 1 2 nan");
  EXPECT_EQ(outcome("NA,NA\n1,2\n"), "2x2: nan nan 1 2");
  EXPECT_EQ(outcome("y\n\"\"\n1\n"), "2x1: nan 1");
  EXPECT_EQ(outcome("a,b\n1,\n2,\n"), "2x2: 1 nan 2 nan");
}

TEST_F(Csv, EmptyRowsAndColumnsWithoutANameAreAmbiguous) {
  expect_refusal("a,b\n1,2\n,\n", "line 3, column 1", "write NA");
  expect_refusal("1,2,\n3,4,\n", "line 1, column 3", "write NA");
}

TEST_F(Csv, TextIsNeverPartlyRead) {
  for (const std::string_view cell : {"abc", "1x", "1e", "1 2", "--1", "+-1", "++1", "+", ".",
                                      "0x10", "1.2.3", "5%", "2024-01-02", "infant"}) {
    const std::string text = fmt::format("a,b\n\n1,{}\n", cell);
    const std::string message = fmt::format("\"{}\" is not a number", cell);
    expect_refusal<double>(text, "line 3, column 2", message);
    expect_refusal<Index>(text, "line 3, column 2", message);
  }
  expect_refusal("1\r\n2\r3\x1B\n", "line 3, column 1", R"("3\x1B")");
}

TEST_F(Csv, OverflowIsRefused) {
  expect_refusal<float>("1,1e39", "line 1, column 2", "out of range for float");
  expect_refusal<double>("-1e309", "line 1, column 1", "out of range for double");
}

TEST_F(Csv, IntegersAreExact) {
  using Limits = std::numeric_limits<Index>;
  EXPECT_EQ(read<Index>("9223372036854775807,-9223372036854775808").cells,
            (std::vector{Limits::max(), Limits::min()}));
  EXPECT_EQ(outcome<Index>("9007199254740993.0,9.007199254740993e+15"),
            "1x2: 9007199254740993 9007199254740993");
  EXPECT_EQ(outcome<Index>("+3,3.0,-3e2,300e-2,.5e1,-0.0,0e99"), "1x7: 3 3 -300 3 5 0 0");
  EXPECT_EQ(outcome<Index>("3,0;4"), "1x2: 3 4");
}

TEST_F(Csv, IntegersRefuseWhatTheyCannotHold) {
  for (const std::string cell : {"3.5", "1e-1", "3.0000000000000000001", "nan", "inf"}) {
    expect_refusal<Index>("1," + cell, "line 1, column 2", "not an integer");
  }
  for (const std::string cell : {"9223372036854775808", "-9223372036854775809", "1e19", "1e999"}) {
    expect_refusal<Index>("1," + cell, "line 1, column 2", "out of range for Index");
  }
  expect_refusal<Index>("1,NA", "line 1, column 2", "missing value");
  expect_refusal<Index>("1,,2", "line 1, column 2", "missing value");
}

TEST_F(Csv, ADoubtfulFirstLineIsNeverDropped) {
  for (const std::string_view line :
       {"x,2", "1O,2", "x,NA", "5%,6%", "$1,$2", "?,?", "#DIV/0!,#N/A", "−1,−2"}) {
    const std::string text = fmt::format("{}\n3,4\n", line);
    expect_refusal(text, "line 1, column 1", "ReadOptions::header");
    EXPECT_EQ(outcome(text, {.header = true}), "1x2: 3 4");
  }
}

TEST_F(Csv, HeaderOptionOverridesDetection) {
  EXPECT_EQ(outcome("2023,2024\n1,2\n", {.header = true}), "1x2: 1 2");
  expect_refusal("a,b\n1,2\n", "line 1, column 1", "not a number", {.header = false});
}

TEST_F(Csv, SeparatorOptionOverridesDetection) {
  EXPECT_EQ(outcome("1|2\n3|4\n", {.separator = '|'}), "2x2: 1 2 3 4");
  EXPECT_EQ(outcome(" a  b \r\n 1   2\n3\t4 \n", {.separator = ' '}), "2x2: 1 2 3 4");
  EXPECT_EQ(outcome("y\n1,5\n2,5\n", {.separator = ';'}), "2x1: 1.5 2.5");
  expect_refusal("1|2\n3|4\n", "line 1, column 1", "ReadOptions::separator");
  expect_refusal("a b\n1 2\n", "line 2, column 1", "ReadOptions::separator");
  expect_refusal("y\n1,5\n2,5\n", "line 2, column 2", "ReadOptions::separator");
  for (const char separator : "1e.-+\"\n") {
    EXPECT_THROW(read("1", {.separator = separator}), ArgumentError);
  }
}

TEST_F(Csv, ThousandsAreNotTakenForDecimals) {
  expect_refusal("1;2.345\n", "line 1, column 2", "ReadOptions::separator");
  expect_refusal("1\t2,345\n", "line 1, column 2", "thousands", {.separator = '\t'});
  expect_refusal("1,\"2,345\"\n", "line 1, column 2", "thousands");
  expect_refusal("1.234;5,6\n", "line 1, column 1", "thousands");
  expect_refusal("0.5\t1,234\n", "line 1, column 2", "thousands");
  EXPECT_EQ(outcome("1;2.345\n", {.separator = ';'}), "1x2: 1 2.345");
  EXPECT_EQ(outcome("1.234;0.125\n"), "1x2: 1.234 0.125");
  EXPECT_EQ(outcome("1;2,345\n"), "1x2: 1 2.345");
}

TEST_F(Csv, RaggedRowsGiveBothCounts) {
  expect_refusal("1,2,3\n4,5\n", "line 2, column 3", "2 cells and the first line has 3");
  expect_refusal("a,b\n1,2\n3,4,5\n", "line 3, column 3", "3 cells and the header has 2");
}

TEST_F(Csv, AWideFirstLineAllocatesNothingForShortRows) {
  std::string text;
  for (int i = 0; i < 300'000; ++i) text += "1,";
  for (int i = 0; i < 300'000; ++i) text += "1\n";
  EXPECT_THAT(outcome(text), HasSubstr("line 2, column 2"));
}

TEST_F(Csv, UnbalancedQuotes) {
  expect_refusal("a,\"b\n1,2\n", "line 1, column 2", "never closed");
  expect_refusal("1,2\n\"3,4\n5,6\"\n", "line 2, column 1", "never closed");
  expect_refusal("1,2\n\"3\"4,5\n", "line 2, column 1", "closing quote");
}

TEST_F(Csv, WhatIsNotATextTableIsNamed) {
  for (const std::string_view text : {"", "\n \r\n", "\uFEFF"}) expect_refusal(text, "", "empty");
  expect_refusal("\xFF\xFE\x31\0"sv, "", "UTF-16");
  expect_refusal("1\0,\0\x32\0"sv, "", "UTF-16");
  expect_refusal("\x1F\x8B\x08\0"sv, "", "gzip");
  expect_refusal("PK\x03\x04", "", "workbook");
}

TEST_F(Csv, UnreadablePathsAreNamed) {
  const auto fails_with = [](const char* text) {
    return testing::ThrowsMessage<FileError>(HasSubstr(text));
  };
  EXPECT_THAT([&] { files::read_csv<double>(path(), {}); }, fails_with("cannot be opened"));
  EXPECT_THAT([&] { files::read_csv<double>(path().parent_path(), {}); }, fails_with("directory"));
}

TEST_F(Csv, ManyChunksKeepTheirOrderAndReportTheFirstError) {
  constexpr Index rows = 30'000;
  std::mt19937_64 random(7);
  std::normal_distribution<double> normal(0, 1e3);
  std::vector<double> cells;
  std::string text = "a,b\r\n";
  for (Index row = 0; row < rows; ++row) {
    const double a = cells.emplace_back(normal(random));
    const double b = cells.emplace_back(normal(random));
    text += fmt::format("{},{:.17e}\r\n\n", a, b);
  }
  const files::Table<double> table = read(text);
  EXPECT_EQ(table.rows, rows);
  EXPECT_EQ(table.cells, cells);
  EXPECT_THAT(outcome(text + "1,x\n" + text), HasSubstr("line 60002, column 2"));
}

}  // namespace
}  // namespace spillway
