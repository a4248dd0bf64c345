// What comes before any format: paths, pipes, compression and encodings.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <zlib.h>

#include <chrono>
#include <filesystem>
#include <spillway/errors.hpp>
#include <string>
#include <thread>

#include "tests/files/file_fixture.hpp"
#include "tests/support/failure.hpp"

namespace spillway::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

std::string utf16(std::u16string_view text, bool is_big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(is_big_endian ? unit >> 8U : unit);
    bytes += static_cast<char>(is_big_endian ? unit : unit >> 8U);
  }
  return bytes;
}

class Input : public FileFixture {
 protected:
  Input() : FileFixture("table.CSV.gz") {}

  [[nodiscard]] std::string gzip(std::string_view text) const {
    gzFile file = gzopen(path().c_str(), "wb1");
    gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
    gzclose(file);
    return contents_of(path());
  }

  static std::string failure(const fs::path& file, const ReadOptions& options = {}) {
    return failure_of<FileError>([&] { return load(file, options, type_of<double>, {2}); });
  }
};

TEST_F(Input, GzipIsKnownByItsContents) {
  EXPECT_EQ(outcome(gzip("a,b\n1,2\n")), "1x2: 1 2");
  EXPECT_EQ(outcome("a,b\n1,2\n"), "1x2: 1 2");
  EXPECT_EQ(outcome(gzip("1,2\n3") + gzip("") + gzip(",4\n") + std::string(9, '\0')),
            "2x2: 1 2 3 4");
  EXPECT_EQ(outcome(gzip("1 2:3\n"), {.format = Format::libsvm}), "1x3: 0 3 1");
  EXPECT_EQ(outcome(gzip(utf16(u"\uFEFF1\t2\r\n", false))), "1x2: 1 2");
}

TEST_F(Input, GzipLongerThanItsBuffers) {
  std::string text;
  std::vector<Index> cells;
  for (Index i = 0; i < 150'000; ++i) text += std::to_string(cells.emplace_back(i * i)) + '\n';
  EXPECT_EQ(read<Index>(gzip(text)), cells);
}

TEST_F(Input, DamagedGzipIsRefused) {
  std::string packed = gzip("1,2\n3,4\n");
  expect_refusal(packed.substr(0, packed.size() - 3), "is truncated", "unpack to 8");
  expect_refusal(packed + "5,6\n", "", "damaged");
  packed[packed.size() - 6] ^= 1;
  expect_refusal(packed, "", "damaged");
}

TEST_F(Input, Utf16OfEitherOrder) {
  for (const bool is_big_endian : {false, true}) {
    const std::string text = utf16(u"\uFEFFgröße\t😀\r\n1\t2,5\r\n", is_big_endian);
    EXPECT_EQ(outcome(text, {.columns = {"😀", "größe"}}), "1x2: 2.5 1");
    expect_refusal(text + '3', "", "not valid UTF-16");
  }
}

TEST_F(Input, Utf16WithCharactersAcrossItsBuffers) {
  std::u16string text = u"\uFEFF";
  for (int i = 0; i < 100'000; ++i) text += u"😀";
  EXPECT_EQ(read(utf16(text + u"\n7\n", false)), std::vector{7.0});
}

TEST_F(Input, WhatIsNotTextIsNamed) {
  expect_refusal("1\0,\0\x32\0"sv, "", "UTF-16");
  expect_refusal("PK\x03\x04", "", "workbook");
  expect_refusal("\x28\xB5\x2F\xFD", "", "zstd");
  expect_refusal("PAR1\x15\x04\x15\0PAR1"sv, "is a Parquet file", "");
  EXPECT_EQ(outcome("PAR1,PAR2\n1,2\n"), "1x2: 1 2");
  const std::string hdf5 = "\x89HDF\r\n\x1A\n";
  expect_refusal(hdf5, "is an HDF5 file", "", {.format = Format::npy});
  expect_refusal(std::string(512, ' ') + hdf5, "is an HDF5 file", "");
}

TEST_F(Input, UnreadablePathsAreNamed) {
  expect_message(failure(path()), "cannot be opened", "No such file");
  fs::create_directory(path());
  expect_message(failure(path()), "is a directory", "");
}

TEST_F(Input, APipeServesOneReader) {
  ASSERT_EQ(mkfifo(path().c_str(), 0600), 0);
  expect_message(failure(path()), "is a pipe", "save it first");
  const std::jthread writer([&] { save("a,b\n1,2\n"); });
  EXPECT_EQ(cells_of(load(path(), {}, type_of<double>)), (std::vector{1.0, 2.0}));
}

TEST_F(Input, UnpackingLeavesNothingAndNamesAFolderThatFails) {
  save(gzip("1\n"));
  const auto open = [&](const fs::path& scratch) {
    return files::open_source(path(), {}, type_of<double>, {}, {.scratch_folder = scratch});
  };
  const files::Source source = open(folder().path());
  EXPECT_EQ(folder().files(), std::vector{path()});
  expect_message(failure_of<FileError>([&] { return open(folder().path() / "absent"); }),
                 "needs a scratch file", "absent");
}

TEST_F(Input, AFileThatShrinksIsAnError) {
  save("1\n2\n3\n");
  const auto source = std::get<0>(files::open_source(path(), {}, type_of<double>, {}));
  fs::resize_file(path(), 2);
  std::vector<std::byte> cells(3 * sizeof(double));
  expect_message(failure_of<FileError>([&] { source->read(0, 3, 0, 1, cells.data()); }), "shrank",
                 "6 bytes");
}

TEST_F(Input, WithoutAnExtensionTheBytesDecide) {
  const fs::path bare = folder().path() / "data";
  fs::create_symlink(path(), bare);
  for (const std::string_view text :
       {"# two rows\n1\n-1 1:4\n", "%%MatrixMarket matrix array real general\n2 2\n0\n4\n1\n-1"}) {
    save(text);
    EXPECT_EQ(cells_of<Index>(load(bare, {}, type_of<Index>)), (std::vector<Index>{0, 1, 4, -1}));
    EXPECT_NE(failure(bare, {.columns = {0}}).find("is not CSV"), std::string::npos);
  }
  save("1,2\n");
  EXPECT_EQ(cells_of(load(bare, {}, type_of<double>)), (std::vector{1.0, 2.0}));
}

TEST_F(Input, ANumberCutShortOfItsFormatIsRefused) {
  const std::string table = "1,1.500000000000000000e+09\n2,2.250000000000000000e+09";
  EXPECT_EQ(outcome(table), "2x2: 1 1500000000 2 2250000000");
  for (const std::size_t lost : {1, 4, 23}) {
    expect_refusal(table.substr(0, table.size() - lost), "is truncated", "line break");
    EXPECT_TRUE(outcome(table.substr(0, table.size() - lost) + '\n').starts_with("2x2"));
  }
  const std::string samples = "1 1:0.500000\n1 1:0.250000\n1 1:0.125000\n1 1:0.062500\n";
  expect_refusal(samples + "1 1:0.0", "is truncated", "", {.format = Format::libsvm});
  EXPECT_TRUE(outcome(samples + "0", {.format = Format::libsvm}).starts_with("5x2"));
  EXPECT_EQ(outcome("0.1234567891\n0.9876543219\n0.5"), "3x1: 0.1234567891 0.9876543219 0.5");
}

TEST_F(Input, PartsThatFindDifferentFilesSaySo) {
  const fs::path other = folder().path() / "other.csv";
  const auto compare = [&](const std::string& first, const std::string& second, int seconds_apart) {
    save(second);
    fs::rename(path(), other);
    save(first);
    fs::last_write_time(other, fs::last_write_time(path()) - std::chrono::seconds(seconds_apart));
    return load(path(), {}, type_of<float>, {.parts = 2, .last_part_finds = other});
  };
  const auto expect_differ = [&](const std::string& first, const std::string& second, int apart) {
    EXPECT_THAT(failure_of<FileError>([&] { return compare(first, second, apart); }),
                testing::HasSubstr("has other contents on rank 1 than on rank 0"));
  };
  expect_differ("1\n2\n", "1\n3\n", 0);
  std::string large = "#" + std::string(9'000'000, ' ') + "\n1\n";
  EXPECT_EQ(compare(large, large, 1).rows, 1);
  std::string changed = large;
  changed[changed.size() - 2] = '2';
  expect_differ(large, changed, 0);
  // This byte lies between the samples.
  changed = large;
  changed[40'000] = 'x';
  expect_differ(large, changed, 1);
  expect_differ(gzip(large), gzip(changed), 0);
}

}  // namespace
}  // namespace spillway::test
