#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace spillway::test {

/// A file such as "nist/numacc1.csv" under the variable `SPILLWAY_TEST_DATA`, or else under the
/// build's `SPILLWAY_DATA_DIR`. Nothing if it is not there, in which case the test should skip.
[[nodiscard]] std::optional<std::filesystem::path> data_file(std::string_view relative);

}  // namespace spillway::test
