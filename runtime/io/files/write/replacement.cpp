#include "runtime/io/files/write/replacement.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cstdio>
#include <optional>
#include <system_error>

#include "runtime/io/files/write/drafts.hpp"

namespace spillway::files {
namespace {

namespace fs = std::filesystem;

// Unlike `canonical`, this follows a link to a file that does not exist yet. A loop of links is
// left for `stat` to report.
fs::path follow_links(const fs::path& path) {
  constexpr int most_links = 40;
  if (path.native().find('\0') != std::string::npos) {
    fail_file(path.c_str(), "is followed by a NUL, which a path cannot hold");
  }
  fs::path target = path.has_parent_path() ? path : "." / path;
  for (int i = 0; i < most_links; ++i) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(target, not_a_link);
    if (not_a_link) break;
    // Such as /dev/stdout. Replacing the file behind it would lose what else is written there.
    struct statfs system{};
    if (statfs(target.parent_path().c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
      fail_file(path.string(), "stands for an open descriptor, so is not replaced");
    }
    target = target.parent_path() / next;
  }
  return target;
}

/// The permissions of the file that is to be replaced, if there is one.
std::optional<mode_t> permissions_of(const fs::path& path) {
  const std::string name = path.string();
  struct stat old{};
  if (stat(path.c_str(), &old) != 0) {
    if (errno != ENOENT) fail_system(name, "cannot be written");
    return std::nullopt;
  }
  if (!S_ISREG(old.st_mode)) fail_file(name, "is not a plain file, so is not replaced");
  if (access(path.c_str(), W_OK) != 0) fail_system(name, "cannot be written");
  return old.st_mode & 0777U;
}

std::string path_to_open_file(const File& file) {
  return fmt::format("/proc/self/fd/{}", file.descriptor());
}

}  // namespace

Replacement::Replacement(const fs::path& path, Writers writers, std::string_view kind)
    : target_(follow_links(path)), draft_(draft_path(target_, kind)), file_(-1, path.string()) {
  if (!path.has_filename()) file_.fail("is not the name of a file");
  const std::optional<mode_t> old = permissions_of(path);
  const mode_t mode = old.value_or(0666U);
  remove_abandoned_drafts(target_, /*looks_again=*/writers == Writers::shared);
  if (writers == Writers::shared || !open_nameless(mode)) open_draft(mode, kind);
  // This undoes the umask, on file systems that have permissions.
  if (old) fchmod(file_.descriptor(), mode);
}

Replacement::~Replacement() {
  if (has_draft_) unlink(draft_.c_str());
}

// Network file systems have no nameless files, and without /proc one could never be given a name.
bool Replacement::open_nameless(mode_t mode) {
  file_ = File(open(folder().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode), file_.name());
  if (file_.descriptor() < 0 || access(path_to_open_file(file_).c_str(), F_OK) != 0) return false;
  lock_draft(file_);
  return true;
}

void Replacement::open_draft(mode_t mode, std::string_view kind) {
  // Until it is locked, another writer may take it for abandoned. If that happens every time,
  // `commit` says so.
  constexpr int most_tries = 8;
  for (int tries = 1;; ++tries) {
    const int descriptor = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0) fail_system(file_.name(), "cannot be written");
    file_ = File(descriptor, file_.name());
    lock_draft(file_);
    struct stat status{};
    if (tries == most_tries || fstat(descriptor, &status) != 0 || status.st_nlink > 0) break;
    draft_ = draft_path(target_, kind);
  }
  has_draft_ = true;
}

bool Replacement::link_as(const fs::path& path) const {
  const std::string from = path_to_open_file(file_);
  return linkat(AT_FDCWD, from.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void Replacement::commit() {
  if (fsync(file_.descriptor()) != 0) fail_system(file_.name(), "cannot be written");
  // Only a rename replaces a file, so a nameless one must then be a draft for a moment.
  if (!has_draft_ && !link_as(target_)) {
    if (!link_as(draft_)) fail_system(file_.name(), "cannot be written");
    has_draft_ = true;
  }
  if (has_draft_ && std::rename(draft_.c_str(), target_.c_str()) != 0) {
    fail_system(file_.name(), "cannot be replaced");
  }
  has_draft_ = false;
  // The file is in place, so a folder that cannot be flushed is no reason to report a failure.
  const File parent(open(folder().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), {});
  if (parent.descriptor() >= 0) fsync(parent.descriptor());
}

}  // namespace spillway::files
