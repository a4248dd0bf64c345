#pragma once

#include <optional>
#include <spillway/file_options.hpp>

#include "runtime/io/files/file.hpp"

namespace spillway::files {

/// The format in which to read an unpacked file, given the one that its options or its name state.
/// Without either its bytes decide, and text that is nothing else is a table.
/// @throws FileError, naming the format, for a well-known one that cannot be read.
[[nodiscard]] Format recognise(const File& file, std::optional<Format> stated);

}  // namespace spillway::files
