#include "device/context_pool.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <spillway/errors.hpp>

#include "device/cpu/cpu_context.hpp"
#include "device/gpus.hpp"

namespace spillway::device {
namespace {

std::vector<int> first_ordinals(int count) {
  std::vector<int> ordinals(count);
  std::iota(ordinals.begin(), ordinals.end(), 0);
  return ordinals;
}

[[noreturn]] void refuse(std::string_view devices, std::string_view reason, const GpuCensus& gpus) {
  const std::string here =
      gpus.count == 0
          ? fmt::format("no GPU is available here: {}", gpus.why_none)
          : fmt::format("the GPUs here are cuda:{}", fmt::join(first_ordinals(gpus.count), ","));
  throw ArgumentError{
      fmt::format("devices (SPILLWAY_DEVICES) is \"{}\": {}. Valid values are auto, cpu, cuda and "
                  "lists such as cuda:0,2; {}",
                  devices, reason, here)};
}

}  // namespace

std::vector<int> select_gpus(std::string_view devices) {
  if (devices == "cpu") return {};
  const GpuCensus gpus = count_gpus();
  if (devices == "cuda" && gpus.count == 0) {
    throw DeviceError{
        fmt::format("CUDA was asked for, but no GPU is available: {}. Set devices "
                    "(SPILLWAY_DEVICES) to cpu or auto to run without one",
                    gpus.why_none)};
  }
  if (devices == "cuda" || devices == "auto") return first_ordinals(gpus.count);

  constexpr std::string_view prefix = "cuda:";
  if (!devices.starts_with(prefix)) refuse(devices, "no such kind of device", gpus);
  std::vector<int> ordinals;
  const char* const end = devices.data() + devices.size();
  for (const char* next = devices.data() + prefix.size();; ++next) {
    int ordinal = 0;
    const auto [stop, error] = std::from_chars(next, end, ordinal);
    if (error != std::errc{} || (stop != end && *stop != ',')) {
      refuse(devices, "not a list of numbers", gpus);
    }
    if (ordinal < 0 || ordinal >= gpus.count) {
      refuse(devices, fmt::format("there is no GPU {}", ordinal), gpus);
    }
    if (std::ranges::count(ordinals, ordinal) != 0) {
      refuse(devices, "a GPU is named twice (split makes several devices of one)", gpus);
    }
    ordinals.push_back(ordinal);
    if (stop == end) return ordinals;
    next = stop;
  }
}

ContextPool::ContextPool(const std::vector<int>& gpus, int split, bool peer_access) {
  if (split < 1 || split > max_split) {
    throw ArgumentError{
        fmt::format("split (SPILLWAY_SPLIT) is {}; valid values are 1 to {}", split, max_split)};
  }
  const auto next_id = [this] { return static_cast<DeviceId>(contexts_.size()); };
  // Neighbouring ids are different GPUs, so a few blocks or iterations already use them all.
  for (int part = 0; part < split; ++part) {
    if (gpus.empty()) contexts_.push_back(std::make_unique<CPUContext>(next_id()));
    for (const int ordinal : gpus) {
      contexts_.push_back(make_gpu_context(next_id(), ordinal, gpus.size() > 1));
    }
  }
  if (gpus.size() > 1) {
    std::vector<DeviceContext*> one_of_each(gpus.size());
    for (std::size_t i = 0; i < gpus.size(); ++i) one_of_each[i] = contexts_[i].get();
    peer_links_ = connect_gpus(one_of_each, peer_access);
  }
  reserved_.resize(contexts_.size());
}

ContextPool::~ContextPool() {
  // Streams wait on each other's events, so all must be idle before the first is destroyed.
  for (const auto& context : contexts_) context->settle();
}

ContextPool::Lease ContextPool::reserve() {
  std::unique_lock lock(mutex_);
  Lease lease(nullptr, {this});
  returned_.wait(lock, [&] { return (lease = take_first_free()) != nullptr; });
  return lease;
}

ContextPool::Lease ContextPool::try_reserve() {
  const std::lock_guard lock(mutex_);
  return take_first_free();
}

ContextPool::Lease ContextPool::take_first_free() {
  const auto free = std::find(reserved_.begin(), reserved_.end(), false);
  if (free == reserved_.end()) return {nullptr, {this}};
  *free = true;
  return {contexts_[free - reserved_.begin()].get(), {this}};
}

void ContextPool::Return::operator()(DeviceContext* context) const {
  const std::lock_guard lock(pool->mutex_);
  pool->reserved_[to_index(context->id())] = false;
  pool->returned_.notify_one();
}

}  // namespace spillway::device
