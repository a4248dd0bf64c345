#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/io/files/numbers.hpp"
#include "runtime/io/files/write/replacement.hpp"

namespace spillway::files {

/// Writes .npy files one after another into a ZIP64 archive, without compression. It is not
/// libzip's work, since that asks for the bytes as it closes, and ranks must agree on each band.
///
/// Destroyed before `commit`, it leaves the old file and nothing else. A failure is a `FileError`.
class NpzWriter {
 public:
  explicit NpzWriter(const std::filesystem::path& path) : output_(path) {}

  /// Whether an array may have that name.
  [[nodiscard]] static bool takes_name(std::string_view name);

  /// Starts an array, all of whose cells must then be appended in row-major order.
  void add(std::string_view name, ElementType type, std::span<const Index> shape);
  void append(std::span<const std::byte> bytes);
  void commit();

 private:
  struct Member {
    std::string name;
    Offset start, size_bytes;
    Offset written_bytes = 0;
    std::uint32_t checksum = 0;

    /// The fields that its own header and the directory have alike.
    [[nodiscard]] std::string fields(std::size_t extra_bytes) const;
    [[nodiscard]] std::string header() const;
    [[nodiscard]] std::string directory_entry() const;
  };

  Replacement output_;
  std::vector<Member> members_;
};

}  // namespace spillway::files
