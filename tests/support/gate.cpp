#include "tests/support/gate.hpp"

#include <chrono>
#include <utility>

#include "device/cpu/cpu_context.hpp"
#if SPILLWAY_HAS_CUDA
#include "device/cuda/cuda_stream.hpp"
#include "device/cuda/status.hpp"
#endif

namespace spillway::test {
namespace {

void await(void* opened) {
  static_cast<std::future<void>*>(opened)->wait_for(std::chrono::seconds(20));
}

}  // namespace

Gate::Gate(device::Stream& stream) : stream_(&stream) {
  if (auto* on_cpu = dynamic_cast<device::CpuStream*>(&stream)) {
    on_cpu->enqueue([this] { await(&opened_); });
    return;
  }
#if SPILLWAY_HAS_CUDA
  stream.context().thread().call([&] {
    SPILLWAY_CHECK(cudaLaunchHostFunc, static_cast<device::CudaStream&>(stream).native(), await,
                   &opened_);
  });
#endif
}

Gate::~Gate() {
  open();
  stream_->synchronize();
}

void Gate::open() {
  if (!std::exchange(is_open_, true)) opener_.set_value();
}

}  // namespace spillway::test
