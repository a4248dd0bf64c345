// What ranks say while one keeps them waiting.
#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "device/ranks/long_wait.hpp"
#include "tests/ranks/fixture.hpp"
#include "tests/support/shared_folder.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

std::vector<std::string> lines_in(const std::filesystem::path& path) {
  std::vector<std::string> lines;
  std::ifstream in(path);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

/// What all ranks print when the last makes `call` only after the others have complained.
std::vector<std::string> complaints_about(const std::function<void()>& call) {
  const SharedFolder folder;
  const std::filesystem::path log = folder.save("log", "");
  const int original = dup(STDERR_FILENO);
  const int file = open(log.c_str(), O_WRONLY | O_APPEND);
  dup2(file, STDERR_FILENO);
  const auto usual = device::LongWait::set_patience(job_rank() == last_rank() ? 60s : 1s);
  if (job_rank() == last_rank()) {
    // The deadline only turns a hang into a failure.
    const auto deadline = std::chrono::steady_clock::now() + 20s;
    while (std::ssize(lines_in(log)) < last_rank() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(10ms);
    }
    std::this_thread::sleep_for(50ms);  // Time for them to repeat themselves.
  }
  EXPECT_NO_THROW(call());
  device::LongWait::set_patience(usual);
  dup2(original, STDERR_FILENO);
  close(original);
  close(file);
  std::vector<std::string> lines = lines_in(log);
  std::ignore = job_total(0);  // The folder must last until all have read it.
  return lines;
}

SPILLWAY_RANKS_SUITE(LongWaits);

TEST_P(LongWaits, EachRankSaysOnceForWhomItWaitsAndWhere) {
  const auto expect = [](const std::string& where, const std::function<void()>& call) {
    std::vector<std::string> wanted;
    wanted.reserve(last_rank());
    for (int rank = 0; rank < last_rank(); ++rank) {
      wanted.push_back("spillway: rank " + std::to_string(rank) + " has waited 1 s for rank " +
                       std::to_string(last_rank()) + " " + where + ", and goes on waiting");
    }
    EXPECT_THAT(complaints_about(call), testing::UnorderedElementsAreArray(wanted));
  };
  const Matrix<double> x = upload(numbered(301, 7));
  EXPECT_EQ(max(x).item(), 2106);  // Compiling the kernel could take as long as the wait.
  expect("in item, while computing a value", [&] { EXPECT_EQ(max(x).item(), 2106); });
  expect("while calling wait", [&] { rt().wait(); });
  expect_it_works();
}

}  // namespace
}  // namespace spillway::test
