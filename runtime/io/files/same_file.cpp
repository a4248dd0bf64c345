#include "runtime/io/files/same_file.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "device/sizes.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::files {
namespace {

std::uint64_t fingerprint_of(const File& file, bool may_sample) {
  constexpr Offset samples = 128;
  constexpr Offset sample_bytes = 32 * device::kib;
  const Offset size = file.size();
  const bool is_sampled = may_sample && size > samples * sample_bytes;
  const Offset piece_bytes = is_sampled ? sample_bytes : device::mib;
  const Offset step = is_sampled ? (size - piece_bytes) / (samples - 1) : piece_bytes;

  std::vector<std::uint64_t> hashes(is_sampled ? samples : device::ceil_div(size, piece_bytes));
  run_tasks(hashes.size(), [&](std::size_t i) {
    const Offset from = is_sampled && i + 1 == samples ? size - piece_bytes : i * step;
    std::string piece(std::min(piece_bytes, size - from), '\0');
    file.read(from, piece.size(), piece.data());
    hashes[i] = XXH3_64bits(piece.data(), piece.size());
  });
  return XXH3_64bits(hashes.data(), hashes.size() * sizeof(std::uint64_t));
}

struct Stamp {
  Offset size_bytes;
  timespec changed;
};

}  // namespace

void require_same_file(const File& file, const Share& share) {
  if (share.parts == 1) return;
  const auto refuse = [&](const std::string& difference) {
    file.fail(difference + "; every rank must see the same file");
  };
  const std::vector<Stamp> stamps = gather_items(share, [&] {
    struct stat status{};
    if (fstat(file.descriptor(), &status) != 0) fail_system(file.name(), "cannot be read");
    return std::vector{Stamp{file.size(), status.st_mtim}};
  });
  bool may_sample = !file.is_scratch();
  for (const auto& [size_bytes, changed] : stamps) {
    if (size_bytes != stamps[0].size_bytes) {
      refuse(fmt::format("has {} bytes on one rank and {} on another", stamps[0].size_bytes,
                         size_bytes));
    }
    may_sample = may_sample && changed.tv_sec == stamps[0].changed.tv_sec &&
                 changed.tv_nsec == stamps[0].changed.tv_nsec;
  }
  const std::vector<std::uint64_t> prints =
      gather_items(share, [&] { return std::vector{fingerprint_of(file, may_sample)}; });
  for (std::size_t part = 1; part < prints.size(); ++part) {
    if (prints[part] != prints[0]) {
      refuse(fmt::format("has other contents on rank {} than on rank 0", part));
    }
  }
}

}  // namespace spillway::files
