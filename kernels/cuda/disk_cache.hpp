#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace spillway::kernels::cuda {

/// Compiled kernels, kept between runs. An entry is a file named by a 128-bit hash of its key,
/// holding a checksum and the code. Processes may share the folder, since entries appear by rename.
///
/// It is only a cache: a damaged entry is a miss, and a folder that cannot be written, or that
/// others could write, is not used.
class DiskCache {
 public:
  /// An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder);

  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view code) const;

 private:
  [[nodiscard]] std::filesystem::path file_for(std::string_view key) const;

  std::filesystem::path folder_;
};

}  // namespace spillway::kernels::cuda
