#include "runtime/files/write/replacement.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cstdio>
#include <random>
#include <system_error>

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

File create(const fs::path& temporary, const fs::path& path) {
  const std::string name = path.string();
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_system(name, "cannot be written");
  if (exists && !S_ISREG(old.st_mode)) fail_file(name, "is not a plain file, so is not replaced");
  if (exists && access(path.c_str(), W_OK) != 0) fail_system(name, "cannot be written");

  const mode_t mode = exists ? old.st_mode & 0777U : 0666U;
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) fail_system(name, "cannot be written");
  // This undoes the umask, on file systems that have permissions.
  if (exists) fchmod(descriptor, mode);
  return {descriptor, name};
}

std::string unique_name(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}{:08x}{:08x}", prefix, random(), random());
}

}  // namespace

Replacement::Replacement(const fs::path& path) : Replacement(path, ".spillway-") {}

Replacement::Replacement(const fs::path& path, std::string_view prefix)
    : target_(follow_links(path)),
      temporary_(folder() / unique_name(prefix)),
      file_(create(temporary_, path)) {}

Replacement::~Replacement() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void Replacement::commit() {
  if (fsync(file_.descriptor()) != 0) fail_system(file_.name(), "cannot be written");
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_system(file_.name(), "cannot be replaced");
  }
  temporary_.clear();
  // The file is in place, so a folder that cannot be flushed is no reason to report a failure.
  const File parent(open(folder().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), {});
  if (parent.descriptor() >= 0) fsync(parent.descriptor());
}

}  // namespace spillway::files
