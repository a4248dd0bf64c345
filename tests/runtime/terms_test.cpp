#include <gmock/gmock.h>

#include <spillway/runtime.hpp>

#include "device/versions.hpp"
#include "runtime/core/startup.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/failure.hpp"

namespace spillway::runtime {
namespace {

TEST(ArithmeticVariables, AreReportedAndMustAgreeBetweenRanksWithGpus) {
  const test::ScopedVariable unset("NVIDIA_TF32_OVERRIDE", std::nullopt);
  const std::string plain = device::arithmetic_variables();
  const test::ScopedVariable set("NVIDIA_TF32_OVERRIDE", "1");
  EXPECT_THAT(Runtime({.devices = "cpu", .standalone = true}).describe(),
              testing::HasSubstr("cuBLAS's bits: NVIDIA_TF32_OVERRIDE=1"));
  const auto refusal = [](device::DeviceKind kind, const std::string& first) {
    const Terms other{.kind = kind, .variables = device::arithmetic_variables()};
    return test::failure_of<ArgumentError>([&] {
      Terms{.kind = kind, .variables = first}.require_same(Terms::unpack(other.pack()), 5);
    });
  };
  EXPECT_THAT(refusal(device::DeviceKind::cuda, plain),
              testing::HasSubstr("rank 5 has \"NVIDIA_TF32_OVERRIDE=1"));
  EXPECT_EQ(refusal(device::DeviceKind::cuda, device::arithmetic_variables()), "");
  EXPECT_EQ(refusal(device::DeviceKind::cpu, plain), "");
}

}  // namespace
}  // namespace spillway::runtime
