// The default budgets on machines that are not at hand.
#include <gtest/gtest.h>

#include "device/sizes.hpp"
#include "runtime/core/settings.hpp"

namespace spillway::runtime {
namespace {

TEST(DefaultBudgets, ACardAndTheHostEachGiveTheirOwn) {
  using device::gib;
  const Budgets budgets = choose_budgets(
      {.split = 4}, {.ram_bytes = 300 * gib, .gpu_bytes = 82 * gib, .physical_devices = 8}, {});
  EXPECT_EQ(budgets.device_bytes, 20 * gib);
  EXPECT_EQ(budgets.host_bytes, 200 * gib);
}

TEST(DefaultBudgets, AnIntegratedGpuSharesOnePoolWithTheHost) {
  using device::gib;
  FreeMemory free{.ram_bytes = 120 * gib, .gpu_bytes = 120 * gib, .devices_use_ram = true};
  const auto in_gib = [&](const Options& options) {
    const Budgets budgets = choose_budgets(options, free, {});
    return std::pair(budgets.device_bytes / gib, budgets.host_bytes / gib);
  };
  EXPECT_EQ(in_gib({}), std::pair(80UL, 0UL));
  EXPECT_EQ(in_gib({.host_memory = 30_GiB}), std::pair(50UL, 30UL));
  EXPECT_EQ(in_gib({.split = 2, .device_memory = 10_GiB}), std::pair(10UL, 60UL));
  free.gpu_bytes = 42 * gib;  // CUDA does not count the page cache as free.
  EXPECT_EQ(in_gib({.split = 4}), std::pair(10UL, 40UL));
}

}  // namespace
}  // namespace spillway::runtime
