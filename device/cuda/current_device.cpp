#include "device/cuda/current_device.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "device/cuda/driver.hpp"
#include "device/process_exit.hpp"

namespace spillway::device {
namespace {

struct Driver {
  CUresult (*get_current)(CUcontext*) = driver_function<CUresult(CUcontext*)>("cuCtxGetCurrent");
  CUresult (*set_current)(CUcontext) = driver_function<CUresult(CUcontext)>("cuCtxSetCurrent");
  CUresult (*push)(CUcontext) = driver_function<CUresult(CUcontext)>("cuCtxPushCurrent");
  CUresult (*pop)(CUcontext*) = driver_function<CUresult(CUcontext*)>("cuCtxPopCurrent");
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  check(driver().get_current(&context), "cuCtxGetCurrent");
  return context;
}

/// The contexts of this thread's stays, oldest first, which share one place on CUDA's stack. Null
/// while there are none. It has no destructor, since a stay may be static.
thread_local std::vector<CUcontext>* stays = nullptr;

}  // namespace

CUcontext bind_thread_to_gpu(int ordinal) {
  SPILLWAY_CHECK(cudaSetDevice, ordinal);
  return current_context();
}

CurrentDevice::CurrentDevice(CUcontext context) {
  if (process_is_exiting()) throw_device_error("CUDA", "the process is exiting");
  if (current_context() == context) return;
  check(driver().push(context), "cuCtxPushCurrent");
  pushed_ = true;
}

CurrentDevice::~CurrentDevice() {
  CUcontext popped = nullptr;
  if (pushed_) report(driver().pop(&popped), "cuCtxPopCurrent");
}

Stay::Stay(CUcontext context) : context_(context) {
  if (process_is_exiting()) throw_device_error("CUDA", "the process is exiting");
  if (stays == nullptr) {
    auto first = std::make_unique<std::vector<CUcontext>>(1, context);
    check(driver().push(context), "cuCtxPushCurrent");
    among_ = stays = first.release();
    return;
  }
  stays->reserve(stays->size() + 1);
  check(driver().set_current(context), "cuCtxSetCurrent");
  stays->push_back(context);
  among_ = stays;
}

Stay::~Stay() {
  if (among_ != stays || process_is_exiting()) return;
  stays->erase(std::find(stays->rbegin(), stays->rend(), context_).base() - 1);
  if (!stays->empty()) {
    report(driver().set_current(stays->back()), "cuCtxSetCurrent");
    return;
  }
  delete std::exchange(stays, nullptr);
  CUcontext popped = nullptr;
  report(driver().pop(&popped), "cuCtxPopCurrent");
}

void Stay::resume(CUcontext context) {
  if (stays == nullptr || stays->back() == context) return;
  const auto stay = std::ranges::find(*stays, context);
  if (stay == stays->end()) return;
  check(driver().set_current(context), "cuCtxSetCurrent");
  std::rotate(stay, stay + 1, stays->end());
}

}  // namespace spillway::device
