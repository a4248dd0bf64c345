#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/io/files/npy/header.hpp"

struct zip;

namespace spillway::files {

/// An array of an archive, in a scratch file.
struct UnpackedArray {
  File file;
  NpyHeader header;
};

/// A .npz file: a zip archive of .npy files. Every failure is a `FileError`.
class NpzArchive {
 public:
  /// @throws FileError if it is damaged, or holds no array.
  NpzArchive(File file, std::filesystem::path scratch_folder);

  /// Without ".npy", in the archive's order.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool contains(std::string_view name) const;

  /// Checks the header first, and the checksum last.
  [[nodiscard]] UnpackedArray unpack(std::string_view name, Dimensions dimensions = {}) const;
  /// The letters of an array that is one short string.
  [[nodiscard]] std::string read_word(std::string_view name) const;

  [[noreturn]] void fail(std::string_view message) const { file_.fail(message); }
  /// Adds the names of the arrays to the message.
  [[noreturn]] void fail_with_names(std::string_view message) const;

 private:
  struct Array {
    std::string name;
    std::uint64_t index;
  };
  class Stream;

  File file_;
  std::filesystem::path scratch_folder_;
  std::unique_ptr<zip, void (*)(zip*)> zip_;
  std::vector<Array> arrays_;
};

}  // namespace spillway::files
