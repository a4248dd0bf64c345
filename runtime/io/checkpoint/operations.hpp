// Between a checkpoint's pieces and blocks. All ranks make these calls together, unless the thread
// works alone. Arguments have been checked.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <span>
#include <string_view>

#include "runtime/graph/build.hpp"
#include "runtime/io/checkpoint/pieces.hpp"

namespace spillway::runtime::checkpoint {

struct Named {
  std::string_view name;
  const Handle* matrix;
  std::optional<detail::Frame> frame;
};

// save.cpp
void save(const std::filesystem::path& path, std::span<const Named> matrices);

// load_dense.cpp
/// Like `load_sparse`, it gives the matrix as it is stored, before any transpose.
Handle load_dense(const EnginePtr& engine, const Reader& reader, const SavedMatrix& saved);

// load_sparse.cpp
/// The blocks of patterns that several of a checkpoint's matrices have. Loaded matrices share them
/// as the saved ones did, since the tiles of a cell-wise result depend on that. Thread-safe.
class SharedPatterns {
 public:
  struct Pattern {
    std::shared_ptr<const SparseLayout> layout;
    BlocksPtr blocks;
  };

  /// Empty if it has not been loaded, or only by a rank alone and the caller is not `alone`.
  [[nodiscard]] Pattern find(std::size_t number, bool alone);
  /// Returns the one to use, which is another thread's if that was first.
  [[nodiscard]] Pattern add(std::size_t number, bool alone, const Pattern& pattern);

 private:
  std::mutex mutex_;
  std::map<std::pair<std::size_t, bool>, Pattern> patterns_;
};

Handle load_sparse(const EnginePtr& engine, const Reader& reader, const SavedMatrix& saved,
                   SharedPatterns& shared);

}  // namespace spillway::runtime::checkpoint
