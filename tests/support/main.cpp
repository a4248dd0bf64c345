#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/job.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  spillway::test::join_job();
  const int status = RUN_ALL_TESTS();

  // A run in which every test was skipped has not passed. This status tells ctest so.
  constexpr int skipped_status = 77;
  const testing::UnitTest& run = *testing::UnitTest::GetInstance();
  const bool only_skips =
      run.skipped_test_count() > 0 && run.skipped_test_count() == run.test_to_run_count();
  return status == 0 && only_skips ? skipped_status : status;
}
