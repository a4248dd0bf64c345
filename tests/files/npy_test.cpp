#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "tests/files/file_fixture.hpp"
#include "tests/files/npy_bytes.hpp"

namespace spillway::test {
namespace {

using namespace std::string_literals;

class Npy : public FileFixture {
 protected:
  Npy() : FileFixture("array.npy") {}
};

TEST_F(Npy, EveryTypeInBothByteOrders) {
  EXPECT_EQ(outcome(array("|b1", "2,", "\0\2"s)), "2x1: 0 1");
  EXPECT_EQ(outcome(array("|i1", "1,", "\xFF")), "1x1: -1");
  EXPECT_EQ(outcome(array("|u1", "1,", "\xFF")), "1x1: 255");
  EXPECT_EQ(outcome<Index>(array("<i2", "1,", "\xFE\xFF")), "1x1: -2");
  EXPECT_EQ(outcome<Index>(array(">u2", "1,", "\xFE\xFF")), "1x1: 65279");
  EXPECT_EQ(outcome<Index>(array(">i4", "1,", "\xFF\xFF\xFF\xFD")), "1x1: -3");
  EXPECT_EQ(outcome<Index>(array("<u4", "1,", "\xFF\xFF\xFF\xFF")), "1x1: 4294967295");
  EXPECT_EQ(outcome<Index>(array(">i8", "1,", "\0\x20\0\0\0\0\0\1"s)), "1x1: 9007199254740993");
  EXPECT_EQ(outcome<float>(array("<u8", "1,", "\7\0\0\0\0\0\0\0"s)), "1x1: 7");
  EXPECT_EQ(outcome(array(">f4", "1,", "\x3F\xC0\0\0"s)), "1x1: 1.5");
  EXPECT_EQ(outcome<float>(array(">f8", "1,", "\xC0\4\0\0\0\0\0\0"s)), "1x1: -2.5");
  EXPECT_EQ(outcome(array(">f2", "5,", "\x3E\0\x7B\xFF\0\1\xFC\0\x7E\0"s)),
            "5x1: 1.5 65504 5.960464477539063e-08 -inf nan");
}

TEST_F(Npy, VersionsAndSpellingsOfTheHeader) {
  for (const char version : {'\1', '\2', '\3'}) {
    const std::string header = R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})";
    EXPECT_EQ(outcome(with_header(header, version) + "\1\2"), "1x2: 1 2");
  }
  EXPECT_EQ(outcome(array("<f8", "0, 3", "")), "0x3:");
  EXPECT_EQ(outcome(array("|u1", "2, 3", "\1\2\3\4\5\6", true)), "2x3: 1 3 5 2 4 6");
}

TEST_F(Npy, AnyRectangleInEitherOrder) {
  constexpr Index rows = 2500;
  constexpr Index cols = 300;
  struct Rectangle {
    Index top, bottom, left, right;
  };
  for (const bool is_fortran_order : {false, true}) {
    std::vector<std::int32_t> stored(rows * cols);
    for (Index i = 0; i < rows * cols; ++i) {
      stored[is_fortran_order ? i % cols * rows + i / cols : i] = static_cast<std::int32_t>(i);
    }
    save(array("<i4", "2500, 300", bytes_of(stored), is_fortran_order));
    const auto source = std::get<0>(files::open_source(path(), {}, type_of<Index>, {}));
    for (const Rectangle& r : {Rectangle{0, rows, 0, cols}, {1, 2490, 3, 290}, {7, 300, 5, 7}}) {
      std::vector<Index> wanted;
      for (Index row = r.top; row < r.bottom; ++row) {
        for (Index col = r.left; col < r.right; ++col) wanted.push_back(row * cols + col);
      }
      std::vector<Index> got(wanted.size());
      source->read(r.top, r.bottom, r.left, r.right, reinterpret_cast<std::byte*>(got.data()));
      EXPECT_EQ(got, wanted);
    }
  }
}

TEST_F(Npy, ValuesThatDoNotFitAreLocated) {
  const auto with = [](double value) {
    return array("<f8", "2, 2", bytes_of<double>({1, value, 3, 4}), true);
  };
  expect_refusal<Index>(with(2.5), "cell [1, 0]", "2.5 is not an integer");
  expect_refusal<Index>(with(std::numeric_limits<double>::quiet_NaN()), "cell", "not an integer");
  expect_refusal<Index>(with(0x1p63), "cell", "out of range for Index");
  expect_refusal<float>(with(1e39), "cell", "out of range for float");
  expect_refusal<Index>(array("<u8", "1,", std::string(8, '\xFF')), "cell [0, 0]", "out of range");
}

TEST_F(Npy, WhatIsNotAMatrixOfNumbersIsRefused) {
  expect_refusal("1,2\n", "", "NumPy");
  expect_refusal(array("|O", "1,", "x"), "", "Python objects");
  expect_refusal(array("<c16", "0,", ""), "", "complex");
  expect_refusal(array("<U3", "0,", ""), "", "\"<U3\"");
  expect_refusal(with_header("{'descr': [('a', '<f8')]}"), "", "structured");
  expect_refusal(array("|u1", "1, 1, 1", "x"), "", "3 dimensions");
  expect_refusal(array("|u1", "", "x"), "", "0 dimensions");
  expect_refusal(with_header("{'descr': '<f8'}"), "", "lacks");
  expect_refusal(with_header("{'descr' '<f8'}"), "", "malformed");
  expect_refusal(with_header("{}", 4), "", "version 4");
}

TEST_F(Npy, TruncatedAndAbsurdFilesGiveBothCounts) {
  expect_refusal(array("<f4", "2, 3", std::string(21, 'x')), "is truncated",
                 "2 x 3 = 6 cells, and the file holds 5");
  expect_refusal(array("<f8", "4294967296, 4294967296", ""), "is truncated", "holds 0");
  expect_refusal(array("<f8", "99999999999999999999,", ""), "", "impossible extent");
  expect_refusal(array("<f8", "99999999999999, 0", ""), "", "limit");
  expect_refusal(with_header("{'descr': '<f8'}").substr(0, 15), "is truncated",
                 "16 bytes, and has 5");
}

}  // namespace
}  // namespace spillway::test
