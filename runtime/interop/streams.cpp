#include "runtime/interop/streams.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>

#include "device/guest.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/core/refusal.hpp"
#include "runtime/graph/iteration.hpp"

namespace spillway {

std::size_t runtime::SpareStreams::reserve(std::optional<std::size_t> device) {
  std::unique_lock lock(mutex_);
  const auto wanted = device ? std::span(holders_).subspan(*device, 1) : std::span(holders_);
  const device::ThreadId me = device::this_thread_id();
  const Iteration* iteration = Iteration::current();
  const device::ThreadId caller = iteration != nullptr ? iteration->caller() : me;
  const auto waits_for_me = [&](const Holder& holder) {
    return holder.thread == me || (holder.thread == caller && !holder.in_body);
  };
  if (std::ranges::all_of(wanted, waits_for_me)) {
    throw ArgumentError{
        "reserve: this thread, or the caller of its loop, holds the context that it would wait "
        "for"};
  }
  const auto find_free = [&] {
    return std::ranges::find(wanted, device::ThreadId{}, &Holder::thread);
  };
  returned_.wait(lock, [&] { return find_free() != wanted.end(); });
  Holder& holder = *find_free();
  holder = {me, iteration != nullptr};
  return &holder - holders_.data();
}

void runtime::SpareStreams::give_back(std::size_t device) {
  const std::lock_guard lock(mutex_);
  holders_[device] = {};
  returned_.notify_all();
}

detail::DeviceLease::DeviceLease(std::shared_ptr<Engine> its_engine,
                                 std::optional<std::size_t> wanted)
    : engine(std::move(its_engine)), device(runtime::SpareStreams::of(*engine).reserve(wanted)) {
  try {
    visit_ = device::host_guest(stream());
  } catch (const Error&) {
    runtime::SpareStreams::of(*engine).give_back(device);
    throw;
  }
}

detail::DeviceLease::~DeviceLease() {
  visit_ = nullptr;
  runtime::SpareStreams::of(*engine).give_back(device);
}

device::Stream& detail::DeviceLease::stream() const {
  return engine->pool()[device].spare_stream();
}

int DeviceStream::device() const {
  return static_cast<int>(detail::StreamAccess::stream(*this).context().id());
}

bool DeviceStream::on_gpu() const {
  return detail::StreamAccess::stream(*this).context().properties().kind ==
         device::DeviceKind::cuda;
}

int DeviceStream::cuda_ordinal() const {
  std::ignore = stream();
  return detail::StreamAccess::stream(*this).context().properties().ordinal;
}

CUstream_st* DeviceStream::stream() const {
  return device::native_stream(detail::StreamAccess::stream(*this));
}
cublasContext* DeviceStream::cublas() const {
  return device::blas_of(detail::StreamAccess::stream(*this));
}
cudnnContext* DeviceStream::cudnn() const {
  return device::dnn_of(detail::StreamAccess::stream(*this));
}
cusolverDnContext* DeviceStream::cusolver() const {
  return device::solver_of(detail::StreamAccess::stream(*this));
}
cusparseContext* DeviceStream::cusparse() const {
  return device::sparse_of(detail::StreamAccess::stream(*this));
}

namespace cuda {

Context::Context(std::unique_ptr<detail::DeviceLease> lease)
    : DeviceStream(&lease->stream()), lease_(std::move(lease)) {}

Context::~Context() {
  if (lease_->engine->process().inherited()) std::ignore = lease_.release();
}

void Context::synchronize() const { detail::StreamAccess::stream(*this).synchronize(); }

ContextPool::ContextPool(const Runtime& runtime) : engine_(detail::StreamAccess::engine(runtime)) {}

int ContextPool::size() const { return static_cast<int>(engine_->pool().size()); }

Context ContextPool::reserve() const {
  engine_->process().check("reserve");
  runtime::Refusal::throw_if_any();
  return Context(std::make_unique<detail::DeviceLease>(engine_, std::nullopt));
}

Context ContextPool::reserve(int device) const {
  engine_->process().check("reserve");
  runtime::Refusal::throw_if_any();
  if (device < 0 || device >= size()) {
    throw ArgumentError{
        fmt::format("reserve: device is {}; valid values are 0 to {}", device, size() - 1)};
  }
  return Context(std::make_unique<detail::DeviceLease>(engine_, device));
}

}  // namespace cuda
}  // namespace spillway
