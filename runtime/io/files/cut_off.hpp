#pragma once

#include "runtime/io/files/text_file.hpp"

namespace spillway::files {

/// Text does not state its length, but a format such as "%.6e" shows where a number should end.
/// @throws FileError if the last line has no line break, and stops in a number that has fewer
/// decimals than such a format gave the lines before it.
void refuse_cut_off_number(const TextFile& file);

}  // namespace spillway::files
