#include "device/cuda/current_device.hpp"

#include "device/cuda/driver.hpp"
#include "device/process_exit.hpp"

namespace spillway::device {
namespace {

struct Driver {
  CUresult (*get_current)(CUcontext*) = driver_function<CUresult(CUcontext*)>("cuCtxGetCurrent");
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

}  // namespace spillway::device
