#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/job.hpp"
#include "tests/support/scratch_folder.hpp"

namespace spillway::test {

/// A scratch folder with one path on all the ranks of a machine. They must all make the same calls.
class SharedFolder {
 public:
  SharedFolder() {
    const std::string mine = job_rank() == 0 ? own_.path().string() : "";
    const std::vector<Index> letters = gather({mine.begin(), mine.end()});
    path_ = std::string(letters.begin(), letters.end());
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Makes a file, which every rank can read once this returns.
  [[nodiscard]] std::filesystem::path save(std::string_view name, std::string_view bytes) const {
    if (job_rank() == 0) std::ofstream(path_ / name, std::ios::binary) << bytes;
    static_cast<void>(gather({0}));
    return path_ / name;
  }

 private:
  ScratchFolder own_;
  std::filesystem::path path_;
};

}  // namespace spillway::test
