#pragma once

#include <memory>
#include <optional>

#include "runtime/io/files/npy/archive.hpp"
#include "runtime/io/files/source.hpp"

namespace spillway::files {

/// Whether the archive has the arrays that `scipy.sparse.save_npz` always writes.
[[nodiscard]] bool holds_scipy_sparse(const NpzArchive& archive);

/// Local. The source does not need the archive.
[[nodiscard]] std::unique_ptr<SparseSource> open_scipy_sparse(const NpzArchive& archive,
                                                              std::optional<ElementType> type,
                                                              const Share& share);

}  // namespace spillway::files
