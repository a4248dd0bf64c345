#include "runtime/files/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <spillway/errors.hpp>
#include <system_error>
#include <utility>

namespace spillway::files {

File::File(int descriptor, std::string name, Offset size_bytes)
    : descriptor_(descriptor), name_(std::move(name)), size_bytes_(size_bytes) {}

File::File(File&& other) noexcept : File(-1, {}) { *this = std::move(other); }

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  std::swap(size_bytes_, other.size_bytes_);
  std::swap(write_failure_, other.write_failure_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::scratch(const std::filesystem::path& folder, std::string name) {
  std::string failure = fmt::format("needs a scratch file, and {} cannot hold it", folder.string());
  std::string path = folder / ".spillway-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_system(name, failure);
  unlink(path.c_str());
  File file(descriptor, std::move(name));
  file.write_failure_ = std::move(failure);
  return file;
}

void File::read(Offset offset, std::size_t size_bytes, void* to) const {
  for (std::size_t done = 0; done < size_bytes;) {
    const ssize_t count = pread(descriptor_, static_cast<char*>(to) + done, size_bytes - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) fail(fmt::format("shrank from {} bytes while it was read", size_bytes_));
    if (count < 0 && errno != EINTR) fail_system(name_, "cannot be read");
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

std::string File::head(std::size_t size_bytes) const {
  std::string bytes(std::min<Offset>(size_bytes, size_bytes_), '\0');
  read(0, bytes.size(), bytes.data());
  return bytes;
}

void File::write(Offset offset, std::size_t size_bytes, const void* from) const {
  for (std::size_t done = 0; done < size_bytes;) {
    const ssize_t count = pwrite(descriptor_, static_cast<const char*>(from) + done,
                                 size_bytes - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) fail_system(name_, write_failure_);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

void File::append(const void* from, std::size_t size_bytes) {
  write(size_bytes_, size_bytes, from);
  size_bytes_ += size_bytes;
}

void File::fail(std::string_view message) const { fail_file(name_, message); }

void fail_file(std::string_view name, std::string_view message) {
  throw FileError{fmt::format("{}: {}", name, message)};
}

void fail_system(std::string_view name, std::string_view message) {
  const std::string reason = std::generic_category().message(errno);
  fail_file(name, fmt::format("{}: {}", message, reason));
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 40;
  std::string shown = "\"";
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    shown += byte >= ' ' && byte <= '~' ? std::string{c} : fmt::format("\\x{:02X}", byte);
  }
  return shown + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace spillway::files
