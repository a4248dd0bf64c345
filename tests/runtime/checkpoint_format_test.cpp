// The bytes of checkpoints: those of each version, and what becomes of bad ones.
#include <gmock/gmock.h>
#include <xxhash.h>

#include <cstdint>
#include <cstring>
#include <spillway/array.hpp>
#include <string>
#include <string_view>

#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"
#include "tests/support/shared_folder.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Word = std::uint64_t;

/// Users have such files, so these bytes must never be edited. A new version adds its own.
constexpr std::string_view version_1_in_hex =
    "895370696c6c776179436b70740d0a1a010000000000000090020000000000000800000000000000"
    "dc010000000000007952f6d403f4f0820405ea71bdc1080d40000000000000000100000000000000"
    "03000000000000000500000000000000040000000000000000000000000000000200000000000000"
    "00000000000000000000000000000000020000000000000002000000000000000100000000000000"
    "02000000000000000100000000000000010000000000000004000000000000000100000000000000"
    "64010000000000000000000000000000000000000000000000030000000000000002000000000000"
    "00010000000000000002000000000000000200000000000000000000000000000001000000000000"
    "00740000000000000000010000000000000000000000000000000100000000000000010000000000"
    "00000000000000000000030000000000000002000000000000000000000000000000010000000000"
    "00007302000000000000000000000000000000010000000000000000000000000000000100000000"
    "00000065010000000000000000000000000000000000000000000000000000000000000001000000"
    "0000000000000000000000000700000000000000080000000000000000000000000000000423d1ad"
    "4fd9a72ed9ac876fbb3a7bc794601991aff5ea378819605af09ac258772a3b0ed590d2a84eaccc87"
    "b359925410c19a4472c477fe7d2ef4c12920924d0000000001000000000000000600000000000000"
    "0000000000000000000000000000f83f00000000000000c000000000000008400000000000001040"
    "000000000000144000000000000018400000e040000000410000104100000000ffffffffffffffff"
    "00000000000000400300000000000000";

constexpr std::string_view version_2_in_hex =
    "895370696c6c776179436b70740d0a1a0200000000000000f8040000000000000800000000000000"
    "5a0400000000000019ffc19bea9671000e9d61c9cf41e04140000000000000000000000000000000"
    "0a000000000000000100000000000000760700000000000000000000000000000000000000000000"
    "00040000000000000002000000000000000000000000000000020000000000000002000000000000"
    "00000000000000000001000000000000000400000000000000020000000000000000000000000000"
    "00010000000000000003000000000000000000000000000000000000000000000002000000000000"
    "00020000000000000000000000000000000200000000000000010000000000000000000000000000"
    "0001000000000000007a0c0000000000000000000000000000000000000000000000010000000000"
    "00000100000000000000000000000000000001000000000000000100000000000000000000000000"
    "00000100000000000000000000000000000001000000000000006d0b000000000000000100000000"
    "00000000000000000000000100000000000000010000000000000000000000000000000200000000"
    "00000002000000000000000000000000000000000000000000000001000000000000004203000000"
    "00000000000000000000000000000000000000000100000000000000010000000000000000000000"
    "00000000010000000000000001000000000000000000000000000000000000000000000001000000"
    "00000000430400000000000000000000000000000000000000000000000100000000000000010000"
    "00000000000000000000000000010000000000000001000000000000000000000000000000000000"
    "00000000000100000000000000440500000000000000000000000000000000000000000000000100"
    "00000000000001000000000000000000000000000000010000000000000001000000000000000000"
    "00000000000000000000000000000100000000000000450600000000000000000000000000000000"
    "00000000000000010000000000000001000000000000000000000000000000010000000000000001"
    "00000000000000000000000000000000000000000000000100000000000000460800000000000000"
    "00000000000000000000000000000000010000000000000001000000000000000000000000000000"
    "01000000000000000100000000000000000000000000000000000000000000000100000000000000"
    "47090000000000000000000000000000000000000000000000010000000000000001000000000000"
    "00000000000000000001000000000000000100000000000000000000000000000000000000000000"
    "000100000000000000480a0000000000000000000000000000000000000000000000010000000000"
    "00000100000000000000000000000000000001000000000000000100000000000000000000000000"
    "000000000000000000002246ac33907b8b98827ff9170d153dba38963a246a49f712ba33cd075e0a"
    "f317ebce86ebd2f92ee12ed7296b3cecbcd66bc0de94c50558b22c663f0d921c6bcd6bc0de94c505"
    "58b22c663f0d921c6bcd1344787de4c711510000000000000102030400000000050607ff00000000"
    "c03f000000000000003e00c0000000000100000000000000ff00000000000000ffff000000000000"
    "ffffffff00000000ffff000000000000ffffffff00000000ffffffffffffffff";

// Where some fields of version 1 are.
constexpr std::size_t version_at = 16;
constexpr std::size_t index_size_at = 40;
constexpr std::size_t index_at = 64;
constexpr std::size_t dense_name_at = 200;
constexpr std::size_t dense_rows_at = 225;
constexpr std::size_t checksums_at = 476;
constexpr std::size_t positions_at = 544;

std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

std::string version_1() { return from_hex(version_1_in_hex); }

void put(std::string& bytes, std::size_t offset, Word word) {
  std::memcpy(&bytes.at(offset), &word, sizeof(word));
}

/// With one field changed, and checksums that vouch for it.
std::string forged(std::size_t offset, Word word) {
  std::string bytes = version_1();
  put(bytes, offset, word);
  put(bytes, checksums_at, XXH3_64bits(&bytes[positions_at], 16));
  put(bytes, 48, XXH3_64bits(&bytes[index_at], checksums_at + 64 - index_at));
  put(bytes, 56, XXH3_64bits(bytes.data(), 56));
  return bytes;
}

void expect_version_1(const Checkpoint& saved) {
  EXPECT_THAT(saved.names(), ElementsAre("d", "t", "s", "e"));
  EXPECT_TRUE(is_dense_with(saved.load<double>("d"), table({{1.5, -2}, {3, 4}, {5, 6}})));
  EXPECT_TRUE(is_dense_with(saved.load<float>("t"), table({{7}, {8}, {9}})));
  EXPECT_TRUE(is_sparse_with(saved.load<Index>("s"),
                             table({{0, -1, 0, 0, 0}, {0, 0, 0x1p62L, 0, 0}, {0, 0, 0, 0, 3}})));
  EXPECT_TRUE(is_dense_with(saved.load<double>("e"), HostMatrix(0, 7)));
}

class CheckpointFormat : public ConfiguredTest {
 protected:
  Checkpoint open(std::string_view bytes) {
    return {rt(), folder_.save(std::to_string(++files_), bytes)};
  }
  std::string refusal_of(std::string_view bytes) {
    return failure_of<FileError>([&] { expect_version_1(open(bytes)); });
  }

 private:
  SharedFolder folder_;
  int files_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Api, CheckpointFormat, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(CheckpointFormat, Version1StillOpens) {
  const Checkpoint saved = open(version_1());
  expect_version_1(saved);
  const auto blocks = locate(saved.load<double>("d"));
  ASSERT_EQ(blocks.size(), 2U);
  EXPECT_EQ(blocks[0].rows.end, 1);
}

TEST_P(CheckpointFormat, Version2StillOpens) {
  const Checkpoint saved = open(from_hex(version_2_in_hex));
  std::string types;
  for (const std::string& name : saved.names()) {
    types += name + ":" + std::string(info_of(saved.entry(name).dtype).name) + " ";
  }
  EXPECT_EQ(
      types,
      "v:uint8 z:bfloat16 m:float16 B:bool C:int8 D:int16 E:int32 F:uint16 G:uint32 H:uint64 ");
  const Array volume = saved.load_array("v");
  EXPECT_THAT(volume.shape(), ElementsAre(2, 3, 2, 2));
  EXPECT_THAT((volume[{all, 2}].to_vector<Index>()), ElementsAre(1, 3, 5, 7, 2, 4, 6, 255));
  EXPECT_EQ(saved.load_array("z").ndim(), 0);
  EXPECT_EQ(saved.load_array("z").item<float>(), 1.5F);
  EXPECT_EQ(+saved.load<float16>("m").at(1, 0), -2);
  EXPECT_EQ(saved.load<std::uint64_t>("H").item(), ~Word{0});
}

TEST_P(CheckpointFormat, AnArraysAxesMustFitItsMatrix) {
  constexpr std::size_t axes_at = 185;
  const auto refusal_with = [&](std::size_t field, Word word) {
    std::string bytes = from_hex(version_2_in_hex);
    put(bytes, axes_at + field * sizeof(Word), word);
    put(bytes, 48, XXH3_64bits(&bytes[index_at], 1114));
    put(bytes, 56, XXH3_64bits(bytes.data(), 56));
    return failure_of<FileError>([&] { return open(bytes); });
  };
  EXPECT_EQ(refusal_with(3, 1000), "");  // The extent of the axis that is broadcast.
  for (std::size_t field = 0; field < 12; ++field) {
    for (const Word word : {Word{5}, Word{1} << 59U}) {
      if (field == 3 && word == 5) continue;
      EXPECT_THAT(refusal_with(field, word), HasSubstr("do not fit its matrix")) << field;
    }
  }
}

TEST_P(CheckpointFormat, DamageToAnyByteIsFound) {
  int harmless = 0;
  for (std::size_t offset = 0; offset < version_1().size(); ++offset) {
    std::string bytes = version_1();
    bytes[offset] ^= 0x10;
    const std::string refusal = refusal_of(bytes);
    harmless += refusal.empty() ? 1 : 0;
    if (!refusal.empty()) {
      EXPECT_THAT(refusal, HasSubstr(offset < version_at ? "is not a checkpoint" : "is damaged"));
    }
  }
  EXPECT_EQ(harmless, 8);  // The two gaps between pieces.
}

TEST_P(CheckpointFormat, DamagedCellsSpareTheOtherMatrices) {
  std::string bytes = version_1();
  bytes.back() ^= 1;
  const Checkpoint saved = open(bytes);
  EXPECT_THAT(failure_of<FileError>([&] { return saved.load<Index>("s"); }),
              AllOf(HasSubstr("in \"s\""), HasSubstr("checksum")));
  EXPECT_EQ(saved.load<double>("d").at(2, 1), 6);
}

TEST_P(CheckpointFormat, AnyOtherLengthIsRefused) {
  const std::string bytes = version_1();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT(refusal_of(bytes.substr(0, size)), HasSubstr("is truncated")) << size;
  }
  EXPECT_THAT(refusal_of(bytes + "x"), HasSubstr("is damaged"));
}

TEST_P(CheckpointFormat, ALaterVersionIsNamed) {
  ASSERT_EQ(forged(version_at, 1), version_1());
  EXPECT_THAT(refusal_of(forged(version_at, 3)), HasSubstr("of version 3"));
}

TEST_P(CheckpointFormat, AbsurdFieldsAreNamed) {
  EXPECT_THAT(refusal_of(forged(index_size_at, 1U << 29U)), HasSubstr("the size of its index"));
  EXPECT_THAT(refusal_of(forged(dense_rows_at, Word{1} << 50U)), HasSubstr("larger than the file"));
  EXPECT_THAT(refusal_of(forged(dense_rows_at, ~Word{0})), HasSubstr("an extent is 1844"));
  EXPECT_THAT(refusal_of(forged(dense_rows_at + 8, 3)), HasSubstr("no power of two"));
  EXPECT_THAT(refusal_of(forged(dense_name_at, 't' + (1U << 8U))), HasSubstr("occurs twice"));
}

TEST_P(CheckpointFormat, EntriesMustAscendWithinTheirTile) {
  for (const std::string& bytes : {forged(positions_at, 6), forged(positions_at, ~Word{0}),
                                   forged(positions_at + 8, 8), forged(positions_at + 8, 0)}) {
    EXPECT_THAT(refusal_of(bytes), HasSubstr("out of order or outside their tile"));
  }
}

// A forged file may be a valid one of other matrices. Those must then be fit to compute with.
TEST_P(CheckpointFormat, NoValueOfAnyFieldDoesHarm) {
  const auto use = [](const Checkpoint& saved, const std::string& name, auto zero) {
    using T = decltype(zero);
    if (!saved.holds<T>(name)) return;
    const Matrix<T> matrix = saved.load<T>(name);
    if (matrix.rows() < 100 && matrix.cols() < 100) std::ignore = sum(matrix, per_row).to_vector();
  };
  std::size_t offset = version_at;
  while (offset < checksums_at) {
    for (const Word word : {Word{0}, Word{1}, Word{2}, Word{4}, Word{1} << 31U, Word{1} << 57U,
                            Word{1} << 59U, Word{1} << 63U, ~Word{0}}) {
      SCOPED_TRACE(testing::Message() << word << " at " << offset);
      std::ignore = failure_of<FileError>([&] {
        const Checkpoint saved = open(forged(offset, word));
        for (const std::string& name : saved.names()) {
          use(saved, name, 0.0F);
          use(saved, name, 0.0);
          use(saved, name, Index{0});
        }
      });
    }
    offset += sizeof(Word);
    // Names have one letter, and no other field starts with one.
    if (offset > index_at && std::string_view("dtse").find(version_1()[offset]) < 4) ++offset;
  }
}

}  // namespace
}  // namespace spillway::test
