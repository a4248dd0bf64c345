// What comes before any format: paths, pipes, compression and encodings.
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <zlib.h>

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

TEST_F(Input, WithoutAnExtensionOnlyAnEvidentFormatIsRead) {
  const fs::path bare = folder().path() / "data";
  fs::create_symlink(path(), bare);
  for (const std::string_view text :
       {"# two rows\n1\n-1 1:4\n", "%%MatrixMarket matrix array real general\n2 2\n0\n4\n1\n-1"}) {
    save(text);
    EXPECT_EQ(cells_of<Index>(load(bare, {}, type_of<Index>)), (std::vector<Index>{0, 1, 4, -1}));
    EXPECT_NE(failure(bare, {.columns = {0}}).find("is not CSV"), std::string::npos);
  }
  save("1,2\n");
  EXPECT_NE(failure(bare).find("ReadOptions::format"), std::string::npos);
}

}  // namespace
}  // namespace spillway::test
