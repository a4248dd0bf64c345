#pragma once

#include <gtest/gtest.h>

#include <string>

namespace spillway::test {

/// Why a CUDA runtime cannot start here, or an empty string if it can. Probes once per process.
[[nodiscard]] const std::string& why_no_gpu();

/// Whether `SPILLWAY_TEST_REQUIRE_GPU` is set, so that a missing GPU is a failure.
[[nodiscard]] bool gpu_is_required();

}  // namespace spillway::test

/// Leaves a test body or a `SetUp` as skipped if there is no GPU, or as failed if one is required.
/// ctest's `gpu` group holds the tests with a parameter named "cuda..." or a suite named "Gpu...".
#define SPILLWAY_REQUIRE_GPU()                                                               \
  do {                                                                                       \
    if (::spillway::test::why_no_gpu().empty()) break;                                       \
    if (::spillway::test::gpu_is_required()) {                                               \
      FAIL() << "SPILLWAY_TEST_REQUIRE_GPU is set, but: " << ::spillway::test::why_no_gpu(); \
    }                                                                                        \
    GTEST_SKIP() << "needs a GPU: " << ::spillway::test::why_no_gpu();                       \
  } while (false)
