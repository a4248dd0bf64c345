// The names of files that are still being written, and the removal of those whose writer was
// killed.
#pragma once

#include <filesystem>
#include <string_view>

#include "runtime/io/files/file.hpp"

namespace spillway::files {

/// A hidden path beside `target`. It is new each time, so a rank that outlives its job harms no
/// later draft. `kind` tells whoever lists the folder what the file is.
[[nodiscard]] std::filesystem::path draft_path(const std::filesystem::path& target,
                                               std::string_view kind);

/// Marks a draft as in use for as long as it is open. Where files cannot be locked, it goes
/// without.
void lock_draft(const File& draft);

/// Removes the drafts of `target` that are not in use, and those of its neighbours that have also
/// been untouched for a day. Never fails. A process lists each folder only once unless
/// `looks_again`, since writing many files to one would otherwise take quadratic time.
void remove_abandoned_drafts(const std::filesystem::path& target, bool looks_again);

}  // namespace spillway::files
