#pragma once

#include "runtime/io/files/file.hpp"
#include "runtime/io/files/source.hpp"

namespace spillway::files {

/// Collective. Compares the parts' files by size and by a hash. Where all were last changed at the
/// same instant, as one shared file was, the hash covers 4 MiB in even steps from end to end.
/// Otherwise they are separate copies, and it covers every byte.
/// @throws FileError on every part if they differ.
void require_same_file(const File& file, const Share& share);

}  // namespace spillway::files
