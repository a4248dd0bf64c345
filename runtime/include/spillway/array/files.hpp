// Arrays in files, which may be larger than RAM. Under mpirun all ranks make these calls.
#pragma once

#include <filesystem>
#include <optional>
#include <spillway/array/array.hpp>
#include <spillway/file_options.hpp>
#include <string>
#include <vector>

namespace spillway {

/// As `Runtime::read`, but with the file's own axes, and its own type unless `type` is set. Text
/// has two axes and is `float64`, or `int64` if a Matrix Market file says so. Sparse files give
/// their `to_dense()`.
/// @throws FileError, also naming any cell that `type` cannot hold.
[[nodiscard]] SPILLWAY_API Array read_array(Runtime& owner, const std::filesystem::path& path,
                                            const ReadOptions& options = {},
                                            std::optional<DType> type = {});

/// As for a matrix. In text, an array of under two axes is a column.
/// @throws ShapeError for text and more than two axes. FileError, with the old file as it was.
SPILLWAY_API void write(const std::filesystem::path& path, const Array& array,
                        const WriteOptions& options = {});

struct NamedArray {
  std::string name;
  Array array;
};

/// Writes an archive as `numpy.savez` does, whatever the path's extension.
/// @throws ArgumentError if there is no array, they belong to different runtimes, or a name is
/// empty, repeated or not UTF-8. FileError, with the old file as it was.
SPILLWAY_API void write_npz(const std::filesystem::path& path,
                            const std::vector<NamedArray>& arrays);

/// The values that `ReadOptions::array` may have for an archive, in its order. It involves no other
/// rank. @throws FileError
[[nodiscard]] SPILLWAY_API std::vector<std::string> npz_names(const std::filesystem::path& path);

}  // namespace spillway
