#pragma once

#include <memory>
#include <type_traits>

#include "device/cuda/status.hpp"
#include "device/process_exit.hpp"

namespace spillway::device {

template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const noexcept {
    if (!process_is_exiting()) report(static_cast<int>(Destroy(handle)), "releasing a CUDA handle");
  }
};

/// The one owner of a vendor's handle.
template <class Handle, auto Destroy>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

}  // namespace spillway::device
