// What the files of matrices and of arrays share. All ranks make these calls together.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/graph/build.hpp"
#include "runtime/io/files/source.hpp"

namespace spillway::detail {

[[nodiscard]] files::Source open_on_ranks(Engine& engine, std::optional<ElementType> type,
                                          const std::filesystem::path& path,
                                          const ReadOptions& options, files::Wanted wanted);

/// It is sparse if the source is, and its type allows that. `path` is for messages.
[[nodiscard]] Handle load_source(const runtime::EnginePtr& engine,
                                 const std::filesystem::path& path, const files::Source& source);

/// An array whose cells are those of a dense matrix, in row-major order.
struct OutgoingArray {
  Handle cells;
  std::vector<Index> shape;
  std::string_view name = "arr_0";  ///< In an archive. NumPy gives this one where there is none.
};

/// `format` is `npz`, or `npy` for one array. They belong to one runtime.
void write_numpy(const std::filesystem::path& path, Format format,
                 std::span<const OutgoingArray> arrays);

}  // namespace spillway::detail
