#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace spillway::files {

/// A position or a size in a file, in bytes.
using Offset = std::uint64_t;

/// An open file whose failures are `FileError`s under the name that the user gave. It is read with
/// `pread`: a mapping would kill the process if the file shrank.
class File {
 public:
  /// Takes over `descriptor`.
  File(int descriptor, std::string name, Offset size_bytes = 0);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// An empty file in `folder` that has no path, and so ends with its owner.
  [[nodiscard]] static File scratch(const std::filesystem::path& folder, std::string name);

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Offset size() const { return size_bytes_; }

  /// Reads exactly `size_bytes`. Thread-safe.
  void read(Offset offset, std::size_t size_bytes, void* to) const;
  /// The first `size_bytes`, or all if there are fewer.
  [[nodiscard]] std::string head(std::size_t size_bytes) const;

  /// Leaves `size()` as it is. Thread-safe.
  void write(Offset offset, std::size_t size_bytes, const void* from) const;
  void append(const void* from, std::size_t size_bytes);
  void append(std::string_view text) { append(text.data(), text.size()); }

  [[noreturn]] void fail(std::string_view message) const;

 private:
  int descriptor_;
  std::string name_;
  Offset size_bytes_;
  std::string write_failure_ = "cannot be written";
};

/// Throws a `FileError` about the file `name`.
[[noreturn]] void fail_file(std::string_view name, std::string_view message);
/// Likewise, and adds the reason that `errno` holds.
[[noreturn]] void fail_system(std::string_view name, std::string_view message);

/// `text` for a message: in quotes, shortened, and with all but printable ASCII escaped.
[[nodiscard]] std::string excerpt(std::string_view text);

}  // namespace spillway::files
