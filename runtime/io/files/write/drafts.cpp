#include "runtime/io/files/write/drafts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include <cerrno>
#include <chrono>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <system_error>
#include <vector>

namespace spillway::files {
namespace {

namespace fs = std::filesystem;

// A name is the prefix, the kind, a tag for the target and a random tag.
constexpr std::string_view draft_prefix = ".spillway-";
constexpr std::size_t tag_length = 17;

// A hash stands for the target's name, which may leave no room for more.
std::string tag_of(const fs::path& target) {
  const std::string name = target.filename().string();
  return fmt::format("-{:016x}", XXH3_64bits(name.data(), name.size()));
}

bool is_tag(std::string_view text) {
  return text.front() == '-' && text.find_first_not_of("0123456789abcdef", 1) == text.npos;
}

std::string_view target_tag_in(std::string_view name) {
  return name.substr(name.size() - 2 * tag_length, tag_length);
}

bool is_draft_name(std::string_view name) {
  return name.starts_with(draft_prefix) && name.size() > draft_prefix.size() + 2 * tag_length &&
         is_tag(target_tag_in(name)) && is_tag(name.substr(name.size() - tag_length));
}

std::vector<std::string> list_drafts(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename().string();
    std::error_code gone;
    if (is_draft_name(name) && fs::is_regular_file(entry->symlink_status(gone))) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

// Some file systems show a lock only to the host that holds it, so a lock alone does not prove that
// another target's draft is abandoned.
bool is_a_day_old(const fs::path& path) {
  std::error_code gone;
  const fs::file_time_type written = fs::last_write_time(path, gone);
  return !gone && written < fs::file_time_type::clock::now() - std::chrono::hours(24);
}

/// Returns false if it is in use.
bool remove_draft(const fs::path& path) {
  const File draft(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), {});
  if (draft.descriptor() < 0) return true;
  if (flock(draft.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  unlink(path.c_str());
  return true;
}

/// The drafts that were found in each folder, and left there.
struct KnownDrafts {
  std::mutex mutex;
  std::map<fs::path, std::vector<std::string>> by_folder;
};

}  // namespace

fs::path draft_path(const fs::path& target, std::string_view kind) {
  std::random_device random;
  return target.parent_path() /
         fmt::format("{}{}{}-{:08x}{:08x}", draft_prefix, kind, tag_of(target), random(), random());
}

void lock_draft(const File& draft) {
  while (flock(draft.descriptor(), LOCK_EX) != 0 && errno == EINTR) {
  }
}

void remove_abandoned_drafts(const fs::path& target, bool looks_again) {
  // It is never destroyed, since a runtime that is a static object writes its trace at exit.
  static KnownDrafts& known = *new KnownDrafts;
  std::error_code gone;
  const fs::path folder = fs::absolute(target.parent_path(), gone);
  const std::string tag = tag_of(target);

  const std::scoped_lock lock(known.mutex);
  const auto [place, is_new] = known.by_folder.try_emplace(folder);
  const bool lists = is_new || looks_again;
  if (lists) place->second = list_drafts(folder);
  std::erase_if(place->second, [&](const std::string& name) {
    return (target_tag_in(name) == tag || (lists && is_a_day_old(folder / name))) &&
           remove_draft(folder / name);
  });
}

}  // namespace spillway::files
