#include "scheduler/memory/spill_file.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <spillway/errors.hpp>
#include <system_error>

#include "device/disk.hpp"
#include "device/sizes.hpp"

namespace spillway::scheduler {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

SpillFile::SpillFile(std::filesystem::path folder, std::uint64_t budget_bytes)
    : folder_(std::move(folder)), budget_bytes_(budget_bytes) {
  if (budget_bytes == 0) return;
  file_ = device::open_nameless(folder_);
  if (file_ < 0) fail("making", last_error());
  gaps_.emplace(0, budget_bytes);
}

SpillFile::~SpillFile() {
  if (file_ >= 0) close(file_);
}

std::optional<SpillFile::Record> SpillFile::allocate(std::size_t size_bytes) {
  if (size_bytes > budget_bytes_ - used_bytes_) return std::nullopt;
  Record record;
  record.checksums.resize(device::ceil_div(size_bytes, chunk_bytes));
  used_bytes_ += size_bytes;
  while (size_bytes > 0) {
    const auto [offset, gap_bytes] = *gaps_.begin();
    const std::uint64_t taken = std::min<std::uint64_t>(gap_bytes, size_bytes);
    gaps_.erase(gaps_.begin());
    if (taken < gap_bytes) gaps_.emplace(offset + taken, gap_bytes - taken);
    record.extents.push_back({offset, taken});
    size_bytes -= taken;
  }
  return record;
}

void SpillFile::free(const Record& record) {
  for (auto [offset, size_bytes] : record.extents) {
    used_bytes_ -= size_bytes;
    if (const auto after = gaps_.extract(offset + size_bytes)) size_bytes += after.mapped();
    const auto place = gaps_.lower_bound(offset);
    if (place != gaps_.begin() && std::prev(place)->first + std::prev(place)->second == offset) {
      std::prev(place)->second += size_bytes;
    } else {
      gaps_.emplace(offset, size_bytes);
    }
  }
}

std::uint64_t SpillFile::length_bytes() const {
  if (gaps_.empty()) return budget_bytes_;
  const auto [offset, size_bytes] = *gaps_.rbegin();
  return offset + size_bytes == budget_bytes_ ? offset : budget_bytes_;
}

void SpillFile::trim() {
  const auto length = static_cast<off_t>(length_bytes());
  if (file_ >= 0 && lseek(file_, 0, SEEK_END) > length && ftruncate(file_, length) != 0) {
    fail("shortening", last_error());
  }
}

template <class Transfer>
void SpillFile::for_each_part(const Record& record, std::size_t chunk, std::size_t size_bytes,
                              const char* verb, Transfer transfer) const {
  std::uint64_t skipped = chunk * chunk_bytes;
  std::size_t done = 0;
  for (const Extent& extent : record.extents) {
    while (skipped < extent.size_bytes && done < size_bytes) {
      const ssize_t moved =
          transfer(done, std::min<std::uint64_t>(extent.size_bytes - skipped, size_bytes - done),
                   static_cast<off_t>(extent.offset + skipped));
      if (moved < 0 && errno == EINTR) continue;
      if (moved < 0) fail(verb, last_error());
      if (moved == 0) fail(verb, fmt::format("it ends after {} of {} bytes", done, size_bytes));
      done += moved;
      skipped += moved;
    }
    if (done == size_bytes) return;
    skipped -= extent.size_bytes;
  }
}

void SpillFile::write(Record& record, std::size_t chunk, std::span<const std::byte> bytes) const {
  record.checksums[chunk] = XXH3_64bits(bytes.data(), bytes.size());
  for_each_part(record, chunk, bytes.size(), "writing", [&](auto done, auto count, off_t offset) {
    return device::write_at(file_, bytes.data() + done, count, offset);
  });
}

void SpillFile::read(const Record& record, std::size_t chunk, std::span<std::byte> bytes) const {
  for_each_part(record, chunk, bytes.size(), "reading", [&](auto done, auto count, off_t offset) {
    return pread(file_, bytes.data() + done, count, offset);
  });
  if (XXH3_64bits(bytes.data(), bytes.size()) != record.checksums[chunk]) {
    fail("reading", "a block's checksum does not match what was written");
  }
}

void SpillFile::fail(const char* verb, const std::string& reason) const {
  throw FileError{fmt::format("{} the spill file in {} (SPILLWAY_SPILL_DIR) failed: {}", verb,
                              folder_.string(), reason)};
}

}  // namespace spillway::scheduler
