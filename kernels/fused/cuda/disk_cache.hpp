#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace spillway::kernels::cuda {

/// Compiled kernels, kept between runs. An entry is a file named by a 128-bit hash of its key,
/// holding a checksum and the code. Processes may share the folder, since entries appear by rename.
///
/// It is only a cache: a damaged entry is a miss, and a folder that cannot be written, or that
/// others could write, is not used. The entries unused for longest make way for new ones.
class DiskCache {
 public:
  /// An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder, std::uintmax_t most_bytes = 256U << 20U);

  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view code) const;

 private:
  [[nodiscard]] std::filesystem::path file_for(std::string_view key) const;
  void trim() const;

  std::filesystem::path folder_;
  std::uintmax_t most_bytes_;
};

}  // namespace spillway::kernels::cuda
