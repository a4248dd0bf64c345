#include "scheduler/admission.hpp"

#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {
namespace {

constexpr std::size_t share_of_devices = 4;

thread_local Admission::Seat* own_seat = nullptr;

}  // namespace

Admission::Admission(const Scheduler& scheduler)
    : scheduler_(&scheduler), limit_bytes_(scheduler.device_bytes() / share_of_devices) {}

Admission::Seat::Seat(Admission& admission) : admission_(&admission) { own_seat = this; }

Admission::Seat::~Seat() {
  own_seat = nullptr;
  if (!live_bytes_) return;
  const std::lock_guard lock(admission_->mutex_);
  admission_->seats_.erase(place_);
  admission_->left_.notify_all();
}

Admission::Seat* Admission::Seat::current(const Scheduler& scheduler) {
  return own_seat != nullptr && own_seat->admission_->scheduler_ == &scheduler ? own_seat : nullptr;
}

bool Admission::Seat::try_charge(const std::vector<Block*>& blocks,
                                 std::chrono::milliseconds patience) {
  std::size_t size_bytes = 0;
  for (const Block* block : blocks) size_bytes += block->size_bytes;
  const auto fits = [&] {
    std::size_t total = size_bytes;
    for (const Seat* seat : admission_->seats_) total += *seat->live_bytes_;
    return exempt_ || admission_->seats_.front() == this || total <= admission_->limit_bytes_;
  };
  std::unique_lock lock(admission_->mutex_);
  if (!live_bytes_) {
    auto tally = std::make_shared<Tally>(0);
    place_ = admission_->seats_.insert(admission_->seats_.end(), this);
    live_bytes_ = std::move(tally);
  }
  if (!admission_->left_.wait_for(lock, patience, fits)) return false;
  *live_bytes_ += size_bytes;
  for (Block* block : blocks) block->tally = live_bytes_;
  return true;
}

}  // namespace spillway::scheduler
