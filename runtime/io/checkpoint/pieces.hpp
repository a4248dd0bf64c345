// The bytes of pieces, to and from the file. None passes without its checksum.
#pragma once

#include <filesystem>

#include "runtime/io/checkpoint/format.hpp"

namespace spillway::runtime::checkpoint {

/// Writes whole chunks of a piece, from `offset` on, and notes their checksums in `contents`.
/// Different chunks may be written from several threads.
void write_chunks(const files::File& file, Contents& contents, const Piece& piece,
                  std::size_t offset, std::span<const std::byte> bytes);

/// An open checkpoint. Thread-safe.
class Reader {
 public:
  /// @throws FileError
  explicit Reader(const std::filesystem::path& path);

  [[nodiscard]] const Contents& contents() const { return contents_; }
  [[nodiscard]] const std::string& name() const { return file_.name(); }

  /// Reads any part of one of `matrix`'s pieces, on this thread. Whole chunks cost least.
  /// @throws FileError
  void read(const SavedMatrix& matrix, const Piece& piece, std::size_t offset,
            std::span<std::byte> to) const;
  /// The same on several threads. `offset` starts a chunk.
  void read_in_parallel(const SavedMatrix& matrix, const Piece& piece, std::size_t offset,
                        std::span<std::byte> to) const;

  [[noreturn]] void fail(const SavedMatrix& matrix, std::string_view reason) const;

 private:
  files::File file_;
  Contents contents_;
};

}  // namespace spillway::runtime::checkpoint
