// A fused sweep whose every input is a view of a stored block is the same jobs each time, on other
// blocks. They are worked out once, and go to the scheduler as a few runs for each device.
#pragma once

#include <memory>
#include <vector>

#include "runtime/lowering/binding.hpp"
#include "scheduler/run.hpp"

namespace spillway::runtime {

/// A job for each block of a kernel's domain, in the order of their turns. Immutable.
struct JobTable {
  /// It bounds a table's memory. A sweep of more has seconds of work on any GPU.
  static constexpr Index most_jobs = 16384;

  /// A block of one of the kernel's loads.
  struct Source {
    std::uint32_t load = 0, block = 0;

    auto operator<=>(const Source&) const = default;
  };
  struct Job {
    device::Call call;
    std::vector<Source> sources;
    std::vector<std::size_t> output_bytes;
  };
  /// Some of one device's jobs, as a task.
  struct Group {
    struct Output {
      std::size_t size_bytes = 0;
      bool sharded = false;
    };

    std::size_t site = 0;
    std::vector<Index> jobs{};
    std::shared_ptr<const scheduler::Run> run{};
    std::size_t scratch_bytes = 0;
    std::vector<Source> inputs{};
    std::vector<Output> outputs{};
  };
  /// The groups for consecutive jobs.
  struct Wave {
    Span jobs;
    std::vector<Group> groups{};
  };

  // What it was made for.
  Layout domain;
  std::vector<View> views;
  std::vector<Layout> layouts{};  ///< Of the loads.
  std::vector<std::size_t> sites{};

  std::shared_ptr<const std::vector<Job>> jobs{};  ///< Null if some job needs other tasks first.
  /// For each job, the source whose device it goes to, if there is one.
  std::vector<std::optional<Source>> leaders{};
  std::vector<std::size_t> dealt_sites{};  ///< Where each job goes if it has none.
  std::vector<Wave> waves{};
};

/// The table for a sweep that is about to be queued; null if it cannot go as runs.
std::shared_ptr<const JobTable> job_table(const Binding& binding, const BoundKernel& kernel);

}  // namespace spillway::runtime
