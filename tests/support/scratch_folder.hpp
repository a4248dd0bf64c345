#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace spillway::test {

/// A new private folder, which is removed with all that it holds at the end of the scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// The regular files in it, at any depth, sorted.
  [[nodiscard]] std::vector<std::filesystem::path> files() const;

  /// A path to the file that this process has open in it, even one without a name.
  /// @throws std::runtime_error if there is none.
  [[nodiscard]] std::filesystem::path open_file() const;

 private:
  std::filesystem::path path_;
};

/// Inverts one byte of a file.
void damage(const std::filesystem::path& file, std::int64_t offset);

}  // namespace spillway::test
