// Writing a matrix to a file in bands of rows, with memory that does not grow with the file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <spillway/detail/operations.hpp>
#include <spillway/file_options.hpp>
#include <spillway/types.hpp>

namespace spillway::files {

using detail::ElementType;

/// Takes every row once, in ascending bands, from one writer, and formats them in parallel.
/// Destroyed before `commit`, it leaves the old file and nothing else. A failure is a `FileError`.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void write_dense(Index row_count, const std::byte* row_major) = 0;

  /// A band in CSR form. Offsets count from 0, and each row's columns strictly ascend.
  virtual void write_sparse(std::span<const Index> offsets, std::span<const Index> columns,
                            const std::byte* values) = 0;

  /// Flushes the new file to the disk and puts it in the old one's place.
  virtual void commit() = 0;
};

/// That which the options or the path name.
/// @throws FileError if there is none; ArgumentError if the options do not suit it.
[[nodiscard]] Format format_to_write(const std::filesystem::path& path,
                                     const WriteOptions& options);

/// For an array of any shape, which it takes as a column of its cells. @throws FileError
[[nodiscard]] std::unique_ptr<Sink> open_npy_sink(const std::filesystem::path& path,
                                                  ElementType type, std::span<const Index> shape);

/// `stored_entries` is set if and only if the matrix is sparse. Its bands then go to
/// `write_sparse`, and otherwise to `write_dense`. Every format takes both, but for `npz`, which
/// is an `NpzWriter`'s.
/// @throws FileError if the file cannot be made; ArgumentError if the options or the shape do not
/// suit the format.
[[nodiscard]] std::unique_ptr<Sink> open_sink(const std::filesystem::path& path,
                                              const WriteOptions& options, ElementType type,
                                              Index rows, Index cols,
                                              std::optional<Index> stored_entries);

}  // namespace spillway::files
