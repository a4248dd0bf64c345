#pragma once

#include <cstddef>
#include <span>

namespace spillway::test {

/// Appends the running test's name and a hash of the cells to the file named by
/// `SPILLWAY_TEST_BIT_LOG`, if that is set. Runs with the same bits log the same set of lines.
/// Threads and processes may share a file.
void log_bits(std::span<const std::byte> cells);

}  // namespace spillway::test
