#include "tests/support/bit_log.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <fstream>
#include <functional>
#include <string_view>

#include "tests/support/environment.hpp"

namespace spillway::test {

void log_bits(std::span<const std::byte> cells) {
  static const std::optional<std::string> path = variable("SPILLWAY_TEST_BIT_LOG");
  if (!path) return;
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const std::string_view bytes(reinterpret_cast<const char*>(cells.data()), cells.size());
  // A line is one appending write, so those of different writers do not mix.
  std::ofstream file(*path, std::ios::app);
  file << fmt::format("{}.{} {:016x}\n", test.test_suite_name(), test.name(),
                      std::hash<std::string_view>{}(bytes));
  EXPECT_TRUE(file.flush()) << "cannot write to " << *path;
}

}  // namespace spillway::test
