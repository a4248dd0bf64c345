// What every layer that writes to the disk needs.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>

namespace spillway::device {

/// Opens a new, private file in `folder` that has no name, so nothing is left of it however the
/// process ends. Returns its descriptor, or -1 with the reason in `errno`.
[[nodiscard]] int open_nameless(const std::filesystem::path& folder);

/// `pwrite`, except that passing the process's limit on file sizes only fails, with `EFBIG`. The
/// program sees no `SIGXFSZ`, and its handlers and its threads' masks stay as they are.
[[nodiscard]] ssize_t write_at(int descriptor, const void* from, std::size_t size_bytes,
                               off_t offset);

}  // namespace spillway::device
