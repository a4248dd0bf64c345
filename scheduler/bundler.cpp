#include "scheduler/bundler.hpp"

#include <algorithm>
#include <utility>

#include "device/sizes.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {
namespace {

// For each device. A launch takes no more than this many of most problems, and larger ones keep a
// device busy by themselves.
constexpr Index bundled_iterations = 32;
constexpr std::size_t bundled_bytes = 64 * device::mib;
/// All of a loop's bundles take at most this part of the devices' memory.
constexpr std::size_t bundled_share = 64;
/// A worker's iterations make at least so many bundles, so that the devices start early.
constexpr Index fewest_bundles = 4;

thread_local Bundler* own_bundler = nullptr;

}  // namespace

Bundler::Bundler(Scheduler& scheduler, int worker, int workers, Index iterations)
    : scheduler_(&scheduler),
      bundle_(&scheduler.bundles_.at(worker % scheduler.bundles_.size())),
      most_iterations_(std::min(iterations / workers / fewest_bundles,
                                bundled_iterations * std::ssize(scheduler.contexts_))),
      iterations_(most_iterations_ * (workers - 1 - worker) / workers),
      most_bytes_(std::min(scheduler.device_bytes() / bundled_share / workers,
                           bundled_bytes * scheduler.device_count())) {
  own_bundler = this;
}

Bundler::~Bundler() {
  own_bundler = nullptr;
  send();
  const std::lock_guard lock(bundle_->mutex);
  bundle_->runs.clear();
}

Bundler* Bundler::current(const Scheduler& scheduler) {
  return own_bundler != nullptr && own_bundler->scheduler_ == &scheduler ? own_bundler : nullptr;
}

bool Bundler::charge(std::size_t size_bytes) {
  own_bytes_ += size_bytes;
  if (earlier_bytes_ + own_bytes_ > most_bytes_) send();
  return own_bytes_ <= most_bytes_;
}

bool Bundler::charge(const TaskList& tasks) {
  std::size_t size_bytes = 0;
  for (const Task& task : tasks) {
    size_bytes += task.batched_scratch_bytes();
    for (const Task::Output& output : task.outputs) {
      size_bytes += device::aligned(output.block->size_bytes);
    }
  }
  return charge(size_bytes);
}

bool Bundler::may_keep(const TaskList& tasks) const {
  const auto is_pure = [](const Task& task) {
    return task.call.kernel && task.call.kernel->is_pure();
  };
  return most_iterations_ > 1 && own_bytes_ <= most_bytes_ && tasks.size() <= Run::most_verdicts &&
         std::ranges::all_of(tasks, is_pure);
}

void Bundler::end_iteration() {
  const std::size_t size_bytes = std::exchange(own_bytes_, 0);
  earlier_bytes_ += size_bytes;
  // The next is probably alike, and is better not cut in two.
  if (++iterations_ >= most_iterations_ || earlier_bytes_ + size_bytes > most_bytes_) send();
}

void Bundler::send() {
  iterations_ = 0;
  earlier_bytes_ = 0;
  scheduler_->send(*bundle_);
}

}  // namespace spillway::scheduler
