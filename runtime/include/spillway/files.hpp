// Writing files. `Runtime::read` reads them.
#pragma once

#include <filesystem>
#include <spillway/file_options.hpp>
#include <spillway/matrix.hpp>

namespace spillway {

namespace detail {
SPILLWAY_API void write(const std::filesystem::path& path, const Handle& matrix,
                        const WriteOptions& options);
}

/// Waits for the value, and replaces the file only once the new one is whole. Rank 0 writes it.
/// @throws FileError, with the old file as it was.
template <class T>
void write(const std::filesystem::path& path, const Matrix<T>& matrix,
           const WriteOptions& options = {}) {
  detail::write(path, detail::Access::peek(matrix), options);
}

}  // namespace spillway
