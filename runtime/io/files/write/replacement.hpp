#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string_view>

#include "runtime/io/files/file.hpp"

namespace spillway::files {

/// A file that is written beside its target, and takes its place only once it is whole. It keeps
/// the old file's permissions, and a symbolic link to the target stays a link.
///
/// Until then it has no name, so a process that is killed leaves nothing. Where it needs one, it is
/// a draft, and the next replacement of that target removes what a killed process left.
class Replacement {
 public:
  /// Other processes open a `shared` file by `draft()`.
  enum class Writers { one, shared };

  /// `kind` goes into the draft's name.
  /// @throws FileError if the target is not a plain file, or it or its folder is read-only.
  explicit Replacement(const std::filesystem::path& path, Writers writers = Writers::one,
                       std::string_view kind = "draft");
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  /// Removes the new file unless it was committed.
  ~Replacement();

  [[nodiscard]] File& file() { return file_; }
  [[nodiscard]] std::filesystem::path folder() const { return target_.parent_path(); }
  [[nodiscard]] const std::filesystem::path& draft() const { return draft_; }

  void commit();

 private:
  bool open_nameless(mode_t mode);
  void open_draft(mode_t mode, std::string_view kind);
  [[nodiscard]] bool link_as(const std::filesystem::path& path) const;

  std::filesystem::path target_;
  std::filesystem::path draft_;
  bool has_draft_ = false;
  File file_;
};

}  // namespace spillway::files
