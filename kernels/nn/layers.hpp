#pragma once

#include <memory>

#include "device/context_pool.hpp"

namespace spillway::kernels::nn {

/// One back end's kernels for neural networks. Thread-safe.
class Layers {
 public:
  Layers() = default;
  Layers(const Layers&) = delete;
  Layers& operator=(const Layers&) = delete;
  virtual ~Layers() = default;
};

/// The pool must outlive them, and be idle when they die.
std::unique_ptr<Layers> make_layers(device::ContextPool& pool);

}  // namespace spillway::kernels::nn
