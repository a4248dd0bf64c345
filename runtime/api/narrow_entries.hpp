// Sparse files, read as a type that no sparse matrix has. Their entries are assembled in one that
// does, where duplicates add up, and the result is dense.
#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

#include "runtime/core/types.hpp"

namespace spillway::detail {

/// That in which entries of `type` are assembled. A `uint64` keeps its bits.
[[nodiscard]] ElementType entry_type(ElementType type);

/// Replaces values of `type` with the same of its `entry_type`.
void widen_entries(ElementType type, std::vector<std::byte>& values);

/// The assembled entries as a pending dense matrix of `type`.
/// @throws FileError, naming the cell, if duplicates add up to more than that holds.
[[nodiscard]] Handle narrow_entries(const std::filesystem::path& path, const Handle& entries,
                                    ElementType type);

}  // namespace spillway::detail
