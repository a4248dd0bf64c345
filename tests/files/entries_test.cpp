#include <gtest/gtest.h>

#include <spillway/errors.hpp>
#include <string>

#include "tests/files/file_fixture.hpp"
#include "tests/support/failure.hpp"

namespace spillway::test {
namespace {

class MatrixMarket : public FileFixture {
 protected:
  MatrixMarket() : FileFixture("matrix.mtx") {}

  static std::string file(const std::string& form, const std::string& rest) {
    return "%%MatrixMarket matrix " + form + "\n" + rest;
  }
  static std::string general(const std::string& rest) {
    return file("coordinate real general", rest);
  }
};

TEST_F(MatrixMarket, Coordinates) {
  EXPECT_EQ(outcome(general("2 3 3\n1 3 1.5\n2 1 -2\n1 3 1\n")), "2x3: 0 0 2.5 -2 0 0");
  EXPECT_EQ(outcome(general("1 2 0\n")), "1x2: 0 0");
  EXPECT_EQ(outcome(file("coordinate pattern symmetric", "2 2 2\n2 1\n2 2\n")), "2x2: 0 1 1 1");
  EXPECT_EQ(outcome<Index>(file("coordinate integer skew-symmetric", "2 2 1\n2 1 7\n")),
            "2x2: 0 -7 7 0");
  EXPECT_FALSE(load(path(), {}, type_of<float>).prefers_dense);
}

TEST_F(MatrixMarket, ArraysAreColumnMajor) {
  EXPECT_EQ(outcome(file("array real general", "2 3\n1\n2\n3\n4\n5\n6\n")), "2x3: 1 3 5 2 4 6");
  EXPECT_EQ(outcome<float>(file("array integer symmetric", "3 3\n1\n2\n3\n4\n5\n6\n")),
            "3x3: 1 2 3 2 4 5 3 5 6");
  EXPECT_EQ(outcome(file("array real skew-symmetric", "3 3\n1\n2\n3\n")),
            "3x3: 0 -1 -2 1 0 -3 2 3 0");
  EXPECT_TRUE(load(path(), {}, type_of<float>).prefers_dense);
}

TEST_F(MatrixMarket, CaseCommentsAndPaddingDoNotMatter) {
  EXPECT_EQ(outcome("\uFEFF%%matrixmarket MATRIX Coordinate Real General \r\n%\r\n\r\n% 9 9 9\r\n"
                    " 1\t2  2 \r\n\r\n  1 1 +.5E1\r\n% note\r\n+1\t2\t-inf"),
            "1x2: 5 -inf");
}

TEST_F(MatrixMarket, BadHeadersAreNamed) {
  expect_refusal("", "is empty", "");
  expect_refusal("2 2 0\n", "line 1, column 1", "%%MatrixMarket");
  expect_refusal(file("coordinate complex general", "1 1 0\n"), "line 1, column 4", "complex");
  expect_refusal(file("coordinate real", "1 1 0\n"), "line 1, column 5", "general or symmetric");
  expect_refusal(file("array pattern general", "1 1\n"), "line 1", "pattern");
  expect_refusal(file("array real symmetric", "1 2\n"), "line 2", "square, not 1 x 2");
  expect_refusal(general("% only\n"), "is truncated", "sizes");
  expect_refusal(general("2 2\n"), "line 2, column 3", "the number of entries");
  expect_refusal(general("-2 2 0\n"), "line 2, column 1", "the number of rows");
}

TEST_F(MatrixMarket, BadEntriesAreLocated) {
  expect_refusal(general("2 3 2\n1 1 1\n\n0 1 1\n"), "line 5, column 1", "from 1 to 2");
  expect_refusal(general("2 3 1\n1 4 1\n"), "line 3, column 2", "from 1 to 3");
  expect_refusal(general("2 3 1\n1 1\n"), "line 3, column 3", "missing");
  expect_refusal(general("2 3 1\n1 1 1,5\n"), "line 3, column 3", "not a number");
  expect_refusal(general("2 3 1\n1 1 1 0\n"), "line 3, column 4", "follows");
  expect_refusal<Index>(general("2 3 1\n1 1 1.5\n"), "line 3, column 3", "not an integer");
  const std::string skew = file("coordinate integer skew-symmetric", "2 2 1\n");
  expect_refusal(skew + "1 1 1\n", "line 3", "diagonal");
  expect_refusal<Index>(skew + "2 1 -9223372036854775808\n", "line 3", "out of range");
}

TEST_F(MatrixMarket, AWrongTotalGivesBothCounts) {
  for (const std::string last : {"2 2 2.000\n", "2 2 2.0", "2      "}) {
    expect_refusal(general("2 2 3\n1 1 1.000\n" + last), "is truncated",
                   "promises 3 entries, and the file holds 2");
  }
  expect_refusal(general("2 2 1\n1 1 1\n2 2 2\n"), "", "promises 1 entries, and the file holds 2");
  expect_refusal(file("array real general", "2 2\n1\n"), "is truncated", "4 entries");
}

TEST_F(MatrixMarket, AbsurdSizesAreRefusedAtOpening) {
  const auto opening = [&](const std::string& text) {
    save(text);
    return failure_of<FileError>(
        [&] { return files::open_source(path(), {}, type_of<float>, {}); });
  };
  expect_message(opening(general("9 9 999999999999\n1 1 1\n")), "is truncated", "holds 1");
  expect_message(opening(general("999999999999 9 0\n")), "line 2, column 1", "2147483647");
  expect_message(opening(file("array real general", "2000000000 2000000000\n")), "", "holds 0");
}

class Libsvm : public FileFixture {
 protected:
  Libsvm() : FileFixture("samples.svm") {}
};

TEST_F(Libsvm, TheLabelIsTheLastColumn) {
  EXPECT_EQ(outcome("+1 1:0.5 3:-2\n-1 2:4\n"), "2x4: 0.5 0 -2 1 0 4 0 -1");
  EXPECT_EQ(outcome("# 9:9\n2 qid:17 1:3 # 8:8\r\n\r\n0\n 5\tqid:99 \n7 2:1#x"),
            "4x3: 3 0 2 0 0 0 0 0 5 0 1 7");
  EXPECT_EQ(outcome<Index>("1\n2\n"), "2x1: 1 2");
}

TEST_F(Libsvm, TheWidthMayBeStated) {
  EXPECT_EQ(outcome("1 1:2\n", {.features = 3}), "1x4: 2 0 0 1");
  EXPECT_EQ(outcome("", {.features = 3}), "0x4:");
  expect_refusal("1 1:2 4:1\n", "line 1, column 3", "ReadOptions::features", {.features = 3});
  EXPECT_THROW(read("1\n", {.features = -1}), ArgumentError);
}

TEST_F(Libsvm, IndexZeroMustBeAskedFor) {
  expect_refusal("1 1:1\n1 0:2\n", "line 2, column 2", "ReadOptions::zero_based");
  EXPECT_EQ(outcome("1 0:2 2:3\n", {.zero_based = true}), "1x4: 2 0 3 1");
}

TEST_F(Libsvm, AFileMaySayThatItCountsFromZero) {
  const auto file = [](const std::string& base) {
    return "# Generated by dump_svmlight_file from scikit-learn 1.9.1\n# Column indices are " +
           base + "-based\n#\n# hi\n1 1:2 2:3\n0 2:1\n";
  };
  EXPECT_EQ(outcome(file("zero")), "2x4: 0 2 3 1 0 0 1 0");
  EXPECT_EQ(outcome(file("one")), "2x3: 2 3 1 0 1 0");
}

TEST_F(Libsvm, BadLinesAreLocated) {
  expect_refusal("# nothing\n", "is empty", "");
  expect_refusal("1 5:1 2:1\n", "line 1, column 3", "must ascend");
  expect_refusal("1 2:1 2:1\n", "line 1, column 3", "must ascend");
  expect_refusal("1\n1:2\n", "line 2, column 1", "no label");
  expect_refusal("1,2 1:2\n", "line 1, column 1", "one label");
  expect_refusal("yes 1:2\n", "line 1, column 1", "not a number");
  expect_refusal("1 1:2 3\n", "line 1, column 3", "index:value");
  expect_refusal("1 -1:2\n", "line 1, column 2", "index:value");
  expect_refusal("1 1:2 3:", "line 1, column 3", "missing");
  expect_refusal("1 1:x\n", "line 1, column 2", "not a number");
  expect_refusal("1 99999999999999999999999:1\n", "line 1, column 2", "limit");
}

}  // namespace
}  // namespace spillway::test
