#include "tests/support/data.hpp"

#include "tests/support/environment.hpp"

namespace spillway::test {

std::optional<std::filesystem::path> data_file(std::string_view relative) {
  std::filesystem::path path = variable("SPILLWAY_TEST_DATA").value_or(SPILLWAY_DATA_DIR);
  if (path.empty()) return std::nullopt;
  path /= relative;
  if (!std::filesystem::is_regular_file(path)) return std::nullopt;
  return path;
}

}  // namespace spillway::test
