// Which of a run's jobs share a launch, and where their temporaries lie in its scratch.
#include "scheduler/run_layout.hpp"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <ranges>
#include <unordered_map>

#include "device/sizes.hpp"

namespace spillway::scheduler {
namespace {

/// Hands out offsets, the lowest first.
class ScratchRoom {
 public:
  std::size_t take(std::size_t size_bytes) {
    const auto gap =
        std::ranges::find_if(gaps_, [&](const auto& its) { return its.second >= size_bytes; });
    if (gap == gaps_.end()) return std::exchange(end_, end_ + size_bytes);
    const auto [offset, gap_bytes] = *gap;
    gaps_.erase(gap);
    if (gap_bytes > size_bytes) gaps_.emplace(offset + size_bytes, gap_bytes - size_bytes);
    return offset;
  }

  void give_back(std::size_t offset, std::size_t size_bytes) {
    if (const auto above = gaps_.extract(offset + size_bytes)) size_bytes += above.mapped();
    const auto below = std::reverse_iterator(gaps_.lower_bound(offset));
    if (below != gaps_.rend() && below->first + below->second == offset) {
      below->second += size_bytes;
    } else {
      gaps_.emplace(offset, size_bytes);
    }
  }

  [[nodiscard]] std::size_t size_bytes() const { return end_; }

 private:
  std::map<std::size_t, std::size_t> gaps_;
  std::size_t end_ = 0;
};

class RunWriter {
 public:
  explicit RunWriter(const RunContext& context) : context_(&context) {}

  Task write(std::span<const Task* const> tasks) {
    run_.jobs.reserve(tasks.size());
    run_.values.reserve(2 * tasks.size());
    lives_.reserve(2 * tasks.size());
    values_.reserve(2 * tasks.size());
    for (const Task* task : tasks) add_job(*task);
    share_buffers();
    for (std::uint32_t first = 0, end = 0; first < run_.jobs.size(); first = end) {
      const auto bytes_of = [&](std::uint32_t job) {
        return device::aligned(tasks[job]->batched_scratch_bytes()) + temporary_bytes(job);
      };
      std::size_t size_bytes = bytes_of(end++);
      while (end < run_.jobs.size() && (size_bytes += bytes_of(end)) <= context_->temporary_bytes) {
        ++end;
      }
      place_temporaries(first, end);
      add_batches(first, end);
    }
    for (const Run::Batch& batch : run_.batches) equip(batch);
    whole_.call = {run_.jobs.front().call.kernel, nullptr, run_.scratch_bytes};
    whole_.run = std::make_shared<const Run>(std::move(run_));
    return std::move(whole_);
  }

 private:
  using Lies = Run::Value::Lies;

  static constexpr std::uint32_t outside = -1;
  struct Life {
    std::uint32_t writer = outside, last_job = 0;
  };

  void add_job(const Task& task) {
    const auto index = static_cast<std::uint32_t>(run_.jobs.size());
    Run::Job& job = run_.jobs.emplace_back(Run::Job{
        task.call, context_->parameters_of(task), static_cast<std::uint32_t>(run_.operands.size()),
        static_cast<std::uint32_t>(task.inputs.size()),
        static_cast<std::uint32_t>(task.outputs.size()), 0, task.in_place, task.step, task.sweep,
        task.label});
    job.call.parameters = nullptr;
    for (const BlockPtr& input : task.inputs) {
      if (!values_.contains(input.get())) {
        add_value(*input, {Lies::in_input, whole_.inputs.size(), input->size_bytes, false}, {});
        whole_.inputs.push_back(input);
      }
      lives_[run_.operands.emplace_back(values_.at(input.get()))].last_job = index;
    }
    for (const auto& [block, sources] : task.outputs) {
      Run::Value value{Lies::in_scratch, 0, block->size_bytes, true, sources};
      if (context_->is_needed_outside(*block)) {
        value = {Lies::in_output, whole_.outputs.size(), block->size_bytes, false, sources};
        whole_.outputs.push_back({block});
      }
      run_.operands.push_back(add_value(*block, value, {index, index}));
      if (!task.in_place || block != task.outputs[0].block) run_.written_bytes += block->size_bytes;
    }
  }

  std::uint32_t add_value(const Block& block, Run::Value value, Life life) {
    run_.values.push_back(value);
    lives_.push_back(life);
    return values_[&block] = run_.values.size() - 1;
  }

  /// A value that is overwritten in place lies where its successor does, and keeps that room.
  void share_buffers() {
    for (const Run::Job& job : std::views::reverse(run_.jobs)) {
      if (!job.in_place) continue;
      const auto operands = run_.operands_of(job);
      const std::uint32_t old = operands[job.inputs - 1];
      const std::uint32_t next = operands[job.inputs];
      run_.values[old].lies = run_.values[next].lies;
      run_.values[old].at = run_.values[next].at;
      lives_[old].last_job = lives_[next].last_job;
    }
  }

  /// Calls `visit` with each value that a job needs new room for in the scratch.
  template <class Visit>
  void for_each_new_temporary(const Run::Job& job, const Visit& visit) const {
    for (const std::uint32_t output : run_.operands_of(job).subspan(job.inputs + job.in_place)) {
      if (run_.values[output].lies == Lies::in_scratch) visit(output);
    }
  }

  [[nodiscard]] std::size_t temporary_bytes(std::uint32_t job) const {
    std::size_t total = 0;
    for_each_new_temporary(run_.jobs[job], [&](std::uint32_t value) {
      total += device::aligned(run_.values[value].size_bytes);
    });
    return total;
  }

  /// Those jobs are launched in another order, so none of them may reuse another's room.
  void place_temporaries(std::uint32_t first, std::uint32_t end) {
    for (std::uint32_t index = first; index < end; ++index) {
      const Run::Job& job = run_.jobs[index];
      if (job.in_place) {
        const auto operands = run_.operands_of(job);
        run_.values[operands[job.inputs]].at = run_.values[operands[job.inputs - 1]].at;
      }
      for_each_new_temporary(job, [&](std::uint32_t value) {
        const std::size_t size_bytes = device::aligned(run_.values[value].size_bytes);
        run_.values[value].at = room_.take(size_bytes);
        if (end == run_.jobs.size()) return;
        taken_.emplace(lives_[value].last_job, std::pair(run_.values[value].at, size_bytes));
      });
    }
    for (; !taken_.empty() && taken_.begin()->first < end; taken_.erase(taken_.begin())) {
      room_.give_back(taken_.begin()->second.first, taken_.begin()->second.second);
    }
  }

  /// Jobs of one kernel share a launch if equally long chains of these jobs lead to them.
  void add_batches(std::uint32_t first, std::uint32_t end) {
    std::vector<std::size_t> depths(end - first);
    std::vector<std::vector<Run::Batch>> by_depth;
    for (std::uint32_t index = first; index < end; ++index) {
      const Run::Job& job = run_.jobs[index];
      std::size_t& depth = depths[index - first];
      for (const std::uint32_t input : run_.operands_of(job).first(job.inputs)) {
        const std::uint32_t writer = lives_[input].writer;
        if (writer != outside && writer >= first)
          depth = std::max(depth, depths[writer - first] + 1);
      }
      by_depth.resize(std::max(by_depth.size(), depth + 1));
      std::vector<Run::Batch>& batches = by_depth[depth];
      const auto open = std::ranges::find_if(batches, [&](const Run::Batch& batch) {
        return &run_.kernel_of(batch) == job.call.kernel.get() &&
               batch.size() < job.call.kernel->batch_limit();
      });
      (open != batches.end() ? *open : batches.emplace_back()).push_back(index);
    }
    for (auto& batches : by_depth) std::ranges::move(batches, std::back_inserter(run_.batches));
  }

  /// Gives the jobs of one launch their scratch, after all temporaries, and their verdicts.
  void equip(const Run::Batch& batch) {
    const bool gives_verdict = run_.kernel_of(batch).gives_verdict();
    std::size_t end = room_.size_bytes();
    for (const std::uint32_t index : batch) {
      Run::Job& job = run_.jobs[index];
      job.scratch_offset = std::exchange(end, end + device::aligned(job.call.scratch_bytes));
      if (gives_verdict) job.verdict = run_.verdicts++;
    }
    run_.scratch_bytes = std::max(run_.scratch_bytes, end);
  }

  const RunContext* context_;
  Task whole_;
  Run run_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<const Block*, std::uint32_t> values_{&arena_};
  std::vector<Life> lives_;  ///< By value.
  ScratchRoom room_;
  /// Offsets and sizes, by the last job that needs them.
  std::multimap<std::uint32_t, std::pair<std::size_t, std::size_t>> taken_;
};

}  // namespace

Task make_run(std::span<const Task* const> tasks, const RunContext& context) {
  return RunWriter(context).write(tasks);
}

}  // namespace spillway::scheduler
