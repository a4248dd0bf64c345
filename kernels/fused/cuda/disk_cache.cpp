#include "kernels/fused/cuda/disk_cache.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <tuple>
#include <vector>

#include "device/disk.hpp"

namespace spillway::kernels::cuda {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t digest_length = 32;

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

bool is_entry_or_draft(const std::string& name) {
  return name.starts_with("draft-") ||
         (name.size() == digest_length &&
          name.find_first_not_of("0123456789abcdef") == std::string::npos);
}

/// Unlike `create_directories`, this leaves no moment at which the umask lets others in.
void make_folders(const fs::path& folder) {
  fs::path made;
  for (const fs::path& part : folder) mkdir((made /= part).c_str(), S_IRWXU);
}

/// What the folder holds is run on the GPU, so nobody else may be able to put it there, or to put
/// another folder in its place.
bool make_private_folder(const fs::path& folder) {
  make_folders(folder);
  struct stat own{};
  struct stat outer{};
  if (stat(folder.c_str(), &own) != 0 || stat((folder / "..").c_str(), &outer) != 0) return false;
  const auto is_shared = [](mode_t mode) { return (mode & (S_IWGRP | S_IWOTH)) != 0; };
  return own.st_uid == geteuid() && !is_shared(own.st_mode) &&
         (!is_shared(outer.st_mode) || (outer.st_mode & S_ISVTX) != 0);
}

}  // namespace

DiskCache::DiskCache(fs::path folder, std::uintmax_t most_bytes) : most_bytes_(most_bytes) {
  if (!folder.empty() && make_private_folder(folder)) folder_ = std::move(folder);
}

fs::path DiskCache::file_for(std::string_view key) const { return folder_ / digest(key); }

std::optional<std::string> DiskCache::find(std::string_view key) const {
  std::error_code error;
  if (folder_.empty() || !fs::is_regular_file(file_for(key), error)) return std::nullopt;
  std::ifstream file(file_for(key), std::ios::binary);
  const std::string entry{std::istreambuf_iterator<char>(file), {}};
  if (entry.size() < digest_length) return std::nullopt;
  std::string code = entry.substr(digest_length);
  if (!entry.starts_with(digest(code))) return std::nullopt;
  fs::last_write_time(file_for(key), fs::file_time_type::clock::now(), error);
  return code;
}

void DiskCache::store(std::string_view key, std::string_view code) const {
  if (folder_.empty()) return;
  std::string draft = folder_ / "draft-XXXXXX";
  const int file = mkstemp(draft.data());
  if (file < 0) return;
  const std::string entry = digest(code).append(code);
  const bool written = device::write_at(file, entry.data(), entry.size(), 0) == std::ssize(entry);
  if (close(file) != 0 || !written || std::rename(draft.c_str(), file_for(key).c_str()) != 0) {
    unlink(draft.c_str());
  }
  trim();
}

// Other processes may remove entries meanwhile, so every error just leaves that entry out.
void DiskCache::trim() const {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; file != end; file.increment(error)) {
    if (!is_entry_or_draft(file->path().filename())) continue;
    const std::uintmax_t size_bytes = file->file_size(error);
    if (!error) entries.emplace_back(file->last_write_time(error), size_bytes, file->path());
  }
  std::ranges::sort(entries, std::greater{});
  std::uintmax_t total_bytes = 0;
  for (const auto& [used, size_bytes, path] : entries) {
    total_bytes += size_bytes;
    if (total_bytes > most_bytes_) fs::remove(path, error);
  }
}

}  // namespace spillway::kernels::cuda
