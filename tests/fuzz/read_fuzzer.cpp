// A libFuzzer target for the reader that FUZZED_FORMAT names. An input is two bytes that choose the
// options, and then a file. Any file must give a matrix or a FileError, however it is cut up.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <spillway/errors.hpp>
#include <string>

#include "tests/files/load.hpp"

#ifndef FUZZED_FORMAT
#define FUZZED_FORMAT csv
#endif

namespace spillway::test {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

std::string save(const std::uint8_t* bytes, std::size_t size) {
  static const int descriptor = memfd_create("input", 0);
  require(ftruncate(descriptor, 0) == 0);
  require(pwrite(descriptor, bytes, size, 0) == static_cast<ssize_t>(size));
  return "/proc/self/fd/" + std::to_string(descriptor);
}

ReadOptions choose_options(unsigned bits) {
  const auto is_set = [&](unsigned bit) { return (bits >> bit & 1U) != 0; };
  ReadOptions options{.format = Format::FUZZED_FORMAT, .zero_based = is_set(0)};
  if (is_set(1)) options.features = 5;
  if (options.format != Format::csv) return options;
  if (is_set(0)) options.separator = std::array{',', ' ', '\t', '|'}.at(bits >> 6U);
  if (is_set(1)) options.header = is_set(6);
  if (is_set(2)) options.skip_rows = 1;
  if (is_set(3)) options.columns = {2, 0};
  if (is_set(4)) options.decimal_mark = ',';
  if (is_set(5)) options.skip_empty_rows = is_set(7);
  return options;
}

void check(unsigned option_bits, unsigned division_bits, const std::string& path) {
  const auto type = static_cast<files::ElementType>(division_bits % 3);
  const auto attempt = [&](const Division& division) -> std::optional<Loaded> {
    try {
      return load(path, choose_options(option_bits), type, division);
    } catch (const FileError&) {
      return std::nullopt;
    }
  };
  const std::optional<Loaded> whole = attempt({});
  require(attempt({.chunk_bytes = 3 + division_bits / 3, .band_rows = 3}) == whole);
  if (!whole) return;
  for (const Index row : whole->entries.rows) require(row >= 0 && row < whole->rows);
  for (const Index col : whole->entries.cols) require(col >= 0 && col < whole->cols);
}

}  // namespace
}  // namespace spillway::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size >= 2) spillway::test::check(data[0], data[1], spillway::test::save(data + 2, size - 2));
  return 0;
}
