// A small program that uses every tier and most kinds of task, and checks each value that it reads.
#pragma once

#include <filesystem>
#include <spillway/runtime.hpp>
#include <string>
#include <vector>

namespace spillway::test {

struct Outcome {
  /// Errors of the types that a failing machine may cause.
  std::vector<std::string> errors;
  /// Wrong numbers, and any other exceptions.
  std::vector<std::string> mistakes;
};

struct Workload {
  Bytes block_size;

  /// Two logical devices, with too little room on them, on the host and on other ranks.
  [[nodiscard]] Options options(const std::string& devices,
                                const std::filesystem::path& spill_dir) const;

  /// It goes on after an error, since other values must be unharmed. The cells depend on `salt`, so
  /// that what an earlier run left in memory cannot pass for an answer.
  [[nodiscard]] Outcome run(Runtime& runtime, int salt) const;
};

}  // namespace spillway::test
