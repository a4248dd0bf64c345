#include "idx.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <cerrno>
#include <cstddef>
#include <limits>
#include <memory>
#include <spillway/errors.hpp>
#include <string>
#include <system_error>

namespace classify {
namespace {

[[noreturn]] void fail(const std::string& name, const std::string& reason) {
  throw spillway::FileError{fmt::format("{}: {}", name, reason)};
}

// zlib passes a file that is not gzipped through as it is.
std::vector<std::uint8_t> decompress(const std::string& name) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file{gzopen(name.c_str(), "rb"), gzclose};
  if (!file) fail(name, std::generic_category().message(errno));

  constexpr unsigned chunk_bytes = 1U << 20U;
  std::vector<std::uint8_t> bytes;
  int count = 0;
  do {
    const std::size_t size = bytes.size();
    bytes.resize(size + chunk_bytes);
    count = gzread(file.get(), bytes.data() + size, chunk_bytes);
    if (count < 0) fail(name, "the file is damaged or unreadable");
    bytes.resize(size + static_cast<std::size_t>(count));
  } while (count > 0);

  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK) fail(name, "the file is truncated");
  return bytes;
}

}  // namespace

IdxArray read_idx(const std::filesystem::path& path, unsigned dimensions) {
  std::string name = path.string() + ".gz";
  if (!std::filesystem::exists(name)) name = path.string();
  if (!std::filesystem::exists(name)) fail(name, "no such file, with or without .gz");
  IdxArray array{.rows = 0, .cols = 1, .cells = decompress(name)};

  const std::int64_t header_bytes = 4 * (std::int64_t{dimensions} + 1);
  if (std::ssize(array.cells) < header_bytes) fail(name, "the file is truncated");
  const auto big_endian_word = [&](std::size_t index) {
    std::int64_t word = 0;
    for (std::size_t i = 0; i < 4; ++i) word = word * 256 + array.cells[4 * index + i];
    return word;
  };

  constexpr std::int64_t unsigned_bytes = 0x0800;
  if (big_endian_word(0) != unsigned_bytes + dimensions) {
    fail(name, fmt::format("not an idx file of bytes in {} dimensions", dimensions));
  }
  array.rows = big_endian_word(1);
  for (unsigned d = 2; d <= dimensions; ++d) {
    array.width = big_endian_word(d);
    array.cols *= array.width;
    if (array.cols == 0 || array.cols > std::numeric_limits<std::int32_t>::max()) {
      fail(name, "its images are empty or impossibly large");
    }
  }

  array.cells.erase(array.cells.begin(), array.cells.begin() + header_bytes);
  const std::int64_t promised = array.rows * array.cols;
  if (std::ssize(array.cells) != promised) {
    fail(name, fmt::format("the file is {}: its header promises {} bytes, and it holds {}",
                           std::ssize(array.cells) < promised ? "truncated" : "too long", promised,
                           array.cells.size()));
  }
  return array;
}

}  // namespace classify
