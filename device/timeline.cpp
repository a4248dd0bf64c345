#include "device/timeline.hpp"

#include <pthread.h>

#include <array>
#include <chrono>
#include <utility>

#include "device/heap_reserve.hpp"

#if SPILLWAY_HAS_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace spillway::device {
namespace {

thread_local LabelText label_of_thread;

#if SPILLWAY_HAS_CUDA
/// A profiler answers with a handle, and nobody else does.
nvtxDomainHandle_t profiler_domain() {
  static auto* const domain = nvtxDomainCreateA("Spillway");
  return domain;
}

bool open_range(const Activity& activity) {
  if (profiler_domain() == nullptr) return false;
  const std::string title = activity.title();
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = sizeof attributes;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = title.c_str();
  nvtxDomainRangePushEx(profiler_domain(), &attributes);
  return true;
}

void close_range() { nvtxDomainRangePop(profiler_domain()); }
#else
bool open_range(const Activity& /*activity*/) { return false; }
void close_range() {}
#endif

}  // namespace

const LabelText& current_label() { return label_of_thread; }

LabelScope::LabelScope(LabelText label)
    : outer_(std::exchange(label_of_thread, std::move(label))) {}

LabelScope::~LabelScope() { label_of_thread = std::move(outer_); }

std::string Activity::title() const {
  if (!label) return std::string(name);
  return name.empty() ? *label : *label + ": " + std::string(name);
}

std::int64_t Timeline::now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::size_t Timeline::add_lane(Lane lane) {
  const std::lock_guard lock(mutex_);
  contents_.lanes.push_back(std::move(lane));
  return contents_.lanes.size() - 1;
}

std::size_t Timeline::lane_of_this_thread() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  const std::lock_guard lock(mutex_);
  const auto [known, is_new] =
      threads_.try_emplace({std::this_thread::get_id(), name.data()}, contents_.lanes.size());
  if (is_new) contents_.lanes.push_back({std::nullopt, name.data()});
  return known->second;
}

void Timeline::add(Interval interval) {
  const std::lock_guard lock(mutex_);
  if (contents_.intervals.size() < most_intervals) {
    contents_.intervals.push_back(std::move(interval));
  } else {
    ++contents_.dropped;
  }
}

Timeline::Contents Timeline::contents() const {
  const std::lock_guard lock(mutex_);
  return contents_;
}

ProfilerRange::ProfilerRange(const Activity& activity) : open_(open_range(activity)) {}

ProfilerRange::~ProfilerRange() {
  if (open_) close_range();
}

HostActivity::HostActivity(Timeline* timeline, const Activity& activity)
    : range_(activity), timeline_(timeline) {
  if (timeline == nullptr) return;
  interval_ = {timeline->lane_of_this_thread(), activity.title(), activity.size_bytes,
               activity.tasks, Timeline::now()};
}

HostActivity::~HostActivity() {
  if (timeline_ == nullptr) return;
  const HeapReserve::Access reserve;
  interval_.end = Timeline::now();
  timeline_->add(std::move(interval_));
}

}  // namespace spillway::device
