#pragma once

#include <filesystem>

#include "runtime/files/file.hpp"

namespace spillway::files {

/// A file that is written beside its target, and takes its place only once it is whole. It keeps
/// the old file's permissions, and a symbolic link to the target stays a link.
class Replacement {
 public:
  /// @throws FileError if the target is not a plain file, or it or its folder is read-only.
  explicit Replacement(const std::filesystem::path& path);
  /// The new file is named `prefix` and 16 hexadecimal digits until it is committed.
  Replacement(const std::filesystem::path& path, std::string_view prefix);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  /// Removes the new file unless it was committed.
  ~Replacement();

  [[nodiscard]] File& file() { return file_; }
  [[nodiscard]] std::filesystem::path folder() const { return target_.parent_path(); }
  [[nodiscard]] const std::filesystem::path& temporary() const { return temporary_; }

  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  File file_;
};

}  // namespace spillway::files
