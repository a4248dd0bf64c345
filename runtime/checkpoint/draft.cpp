#include "runtime/checkpoint/draft.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "runtime/checkpoint/format.hpp"

namespace spillway::runtime::checkpoint {
namespace {

namespace fs = std::filesystem;

/// A hash stands for the target's name, which may leave no room for more.
std::string prefix_for(const fs::path& target) {
  const std::string name = target.filename().string();
  return fmt::format(".spillway-checkpoint-{:016x}-", checksum_of(std::as_bytes(std::span(name))));
}

/// Locks a new draft for as long as this process holds it. False if another save took it for a
/// leftover first. Where files cannot be locked, it goes without.
bool claim(const files::File& draft) {
  while (flock(draft.descriptor(), LOCK_EX) != 0 && errno == EINTR) {
  }
  struct stat status{};
  return fstat(draft.descriptor(), &status) != 0 || status.st_nlink > 0;
}

bool is_draft_name(std::string_view name, std::string_view prefix) {
  constexpr std::size_t digits = 16;
  return name.starts_with(prefix) && name.size() == prefix.size() + digits &&
         name.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
}

/// A leftover that cannot be removed is no reason to lose this save.
void remove_leftovers(const fs::path& own, std::string_view prefix) {
  std::error_code error;
  for (fs::directory_iterator entry(own.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (!is_draft_name(path.filename().string(), prefix) || path.filename() == own.filename()) {
      continue;
    }
    std::error_code gone;
    if (!fs::is_regular_file(entry->symlink_status(gone))) continue;
    const files::File draft(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), {});
    if (draft.descriptor() < 0) continue;
    const bool in_use = flock(draft.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!in_use) unlink(path.c_str());
  }
}

/// A slip in the path must not cost the user their data.
void refuse_foreign_file(const fs::path& target) {
  const std::string name = target.string();
  const int descriptor = open(target.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0 && errno == ENOENT) return;
  if (descriptor < 0) files::fail_system(name, "cannot be opened");
  struct stat status{};
  const bool known = fstat(descriptor, &status) == 0;
  const files::File file(descriptor, name, status.st_size);
  if (!known || !magic.starts_with(file.head(magic.size()))) {
    file.fail("is not a checkpoint, so is not replaced");
  }
}

}  // namespace

Draft::Draft(const fs::path& target) {
  if (!target.has_filename()) files::fail_file(target.string(), "is not the name of a file");
  const std::string prefix = prefix_for(target);
  constexpr int most_tries = 8;  // If it is lost every time, `commit` says so.
  for (int tries = 0; tries < most_tries; ++tries) {
    if (claim(replacement_.emplace(target, prefix).file())) break;
  }
  refuse_foreign_file(target);
  remove_leftovers(replacement_->temporary(), prefix);
}

void Draft::commit(std::string_view start) {
  replacement_->file().write(0, start.size(), start.data());
  replacement_->commit();
}

}  // namespace spillway::runtime::checkpoint
