#include <fmt/format.h>

#include <utility>

#include "runtime/io/files/formats.hpp"
#include "runtime/io/files/npy/archive.hpp"
#include "runtime/io/files/npy/scipy_sparse.hpp"

namespace spillway::files {

Source open_npz(File file, const ReadOptions& options, std::optional<ElementType> type,
                const Share& share, const ReadSettings& settings, Dimensions dimensions) {
  const NpzArchive archive(std::move(file), settings.scratch_folder);
  if (!options.array && holds_scipy_sparse(archive)) return open_scipy_sparse(archive, type, share);
  const std::vector<std::string> names = archive.names();
  if (!options.array && names.size() > 1) {
    archive.fail_with_names(fmt::format("holds {} arrays", names.size()));
  }
  UnpackedArray array = archive.unpack(options.array.value_or(names.front()), dimensions);
  return open_npy(std::move(array.file), array.header, type);
}

}  // namespace spillway::files
