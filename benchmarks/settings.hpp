#pragma once

#include <cstdint>
#include <optional>
#include <spillway/options.hpp>
#include <string>
#include <vector>

#include "predict.hpp"
#include "workload.hpp"

namespace bench {

/// A comparison with one device. A weak one multiplies the work by the number of devices.
enum class Study { none, strong, weak };

/// What the command line asks for. An unset field takes each workload's own value.
struct Settings {
  std::vector<const Workload*> workloads;
  std::optional<Index> rows, cols;
  double scale = 1;
  Study study = Study::none;
  std::optional<std::string> type;
  std::optional<int> runs;
  double warm_up_seconds = 0.1;
  sw::Options runtime;
  std::string json_path;
  std::string read_path;  ///< If set, reading it is timed instead of the workloads.
  std::string program;    ///< If set, it is run once instead of the workloads.
  /// If set, steps over this many tiny blocks are timed instead of the workloads.
  std::optional<Index> control_plane_blocks;
  std::optional<int> posed_ranks;        ///< Each then has that many blocks.
  std::optional<Prediction> prediction;  ///< If set, it is made instead of the workloads.
  /// If set, the machine is checked instead of the workloads, and this page is written.
  std::string page_path;
  bool quick = false;    ///< Of that check.
  bool digests = false;  ///< Whether to hash the results of work that has not grown.
  /// If set, these everyday programs are timed instead of the workloads.
  std::optional<std::vector<std::string>> everyday;
  std::string cases_path;
  /// If set, a tall operand of more bytes is checked on as many of its first rows as fit in these.
  std::optional<std::uint64_t> check_bytes;
  bool keep_runtime = false;
  bool ceilings = true;
  bool dry_run = false;
  bool info = false;
};

}  // namespace bench
