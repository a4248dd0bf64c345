#pragma once

#include <filesystem>
#include <optional>

#include "runtime/files/write/replacement.hpp"

namespace spillway::runtime::checkpoint {

/// The file of a save that is under way, beside its target. One rank holds it, and the others open
/// it by its path. Its name is new each time, so a rank that outlives its job harms no later save.
class Draft {
 public:
  /// Also removes the drafts that killed saves to `target` have left.
  /// @throws FileError if `target` cannot be written, or has bytes that are not a checkpoint's.
  explicit Draft(const std::filesystem::path& target);

  [[nodiscard]] std::filesystem::path path() const {
    return std::filesystem::absolute(replacement_->temporary());
  }

  /// Writes the file's first bytes, flushes it and puts it in the target's place. Without this
  /// call, the draft is removed.
  void commit(std::string_view start);

 private:
  std::optional<files::Replacement> replacement_;
};

}  // namespace spillway::runtime::checkpoint
