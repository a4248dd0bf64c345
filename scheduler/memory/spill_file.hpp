#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace spillway::scheduler {

/// The disk tier's file. It has no name, so no other user can open it and nothing is left of it
/// however the process ends. Space is reused as blocks die, and a block may be scattered over
/// several gaps, so the file never outgrows its budget.
///
/// `read` and `write` may run on any thread; the other calls need the caller's lock.
class SpillFile {
 public:
  struct Extent {
    std::uint64_t offset, size_bytes;
  };

  /// Where a block lies, and the checksums of its chunks. These stay in memory.
  struct Record {
    std::vector<Extent> extents;
    std::vector<std::uint64_t> checksums;
  };

  /// Blocks are written, read and checked in chunks of this size.
  static constexpr std::size_t chunk_bytes = std::size_t{4} << 20U;

  /// A budget of 0 opens nothing. @throws FileError if no file can be made in `folder`.
  SpillFile(std::filesystem::path folder, std::uint64_t budget_bytes);
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  [[nodiscard]] std::optional<Record> allocate(std::size_t size_bytes);
  void free(const Record& record);
  /// Gives the unused end of the file back to the file system.
  void trim();

  /// @throws FileError if the disk refuses.
  void write(Record& record, std::size_t chunk, std::span<const std::byte> bytes) const;
  /// @throws FileError if the bytes are missing or are not the ones written.
  void read(const Record& record, std::size_t chunk, std::span<std::byte> bytes) const;

  [[nodiscard]] std::uint64_t budget_bytes() const { return budget_bytes_; }
  [[nodiscard]] std::uint64_t used_bytes() const { return used_bytes_; }
  /// The end of the last extent in use.
  [[nodiscard]] std::uint64_t length_bytes() const;

 private:
  template <class Transfer>
  void for_each_part(const Record& record, std::size_t chunk, std::size_t size_bytes,
                     const char* verb, Transfer transfer) const;
  [[noreturn]] void fail(const char* verb, const std::string& reason) const;

  std::filesystem::path folder_;
  std::uint64_t budget_bytes_;
  std::uint64_t used_bytes_ = 0;
  std::map<std::uint64_t, std::uint64_t> gaps_;
  int file_ = -1;
};

}  // namespace spillway::scheduler
