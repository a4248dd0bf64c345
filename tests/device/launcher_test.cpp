#include "device/ranks/launcher.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <map>
#include <spillway/errors.hpp>
#include <string>

#include "tests/support/environment.hpp"
#include "tests/support/failure.hpp"

namespace spillway::device {
namespace {

std::string refusal_under(std::map<std::string, std::string> launcher, int world_size) {
  std::deque<test::ScopedVariable> variables;
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK",
                           "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    variables.emplace_back(name, launcher[name]);
  }
  return test::failure_of<ArgumentError>([&] { require_own_launcher(world_size); });
}

TEST(Launcher, OfAnotherMpiIsRefused) {
  using testing::HasSubstr;
  EXPECT_THAT(refusal_under({{"PMI_RANK", "0"}, {"PMI_SIZE", "4"}}, 1), HasSubstr("rank 0 of 4"));
  EXPECT_THAT(refusal_under({{"PMIX_RANK", "0"}, {"SLURM_STEP_NUM_TASKS", "8"}}, 1),
              HasSubstr("rank 0 of 8"));
  EXPECT_THAT(refusal_under({{"PMIX_RANK", "3"}}, 1), HasSubstr("rank 3 of several"));
}

TEST(Launcher, OfThisMpiIsAccepted) {
  EXPECT_EQ(refusal_under({{"PMI_RANK", "2"}, {"PMI_SIZE", "4"}}, 4), "");
  EXPECT_EQ(refusal_under({{"PMIX_RANK", "0"}}, 1), "");
  // Slurm has started one daemon on each of two nodes.
  EXPECT_EQ(refusal_under({{"OMPI_COMM_WORLD_RANK", "0"},
                           {"OMPI_COMM_WORLD_SIZE", "1"},
                           {"SLURM_STEP_NUM_TASKS", "2"}},
                          1),
            "");
}

}  // namespace
}  // namespace spillway::device
