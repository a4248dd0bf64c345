#pragma once

#include "device/cuda/status.hpp"

namespace spillway::device {

/// A function of the CUDA driver. It is looked up rather than linked, so that the library loads on
/// a machine with no driver.
template <class Function>
Function* driver_function(const char* name, unsigned version = 12000) {
  void* address = nullptr;
  SPILLWAY_CHECK(cudaGetDriverEntryPointByVersion, name, &address, version, cudaEnableDefault,
                 nullptr);
  if (address == nullptr) throw_device_error(name, "the driver lacks it");
  return reinterpret_cast<Function*>(address);
}

}  // namespace spillway::device
