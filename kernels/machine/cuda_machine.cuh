#pragma once

#include <utility>
#include <vector>

#include "device/context.hpp"
#include "device/cuda/cuda_stream.hpp"
#include "kernels/machine/machine.hpp"

namespace spillway::kernels {

constexpr int machine_threads = 256;

template <class Body>
__global__ void for_each(Index count, const Body body) {
  const Index i = Index{blockIdx.x} * machine_threads + threadIdx.x;
  if (i < count) body(i);
}

/// A GPU, from its thread. Each call queues work on the stream.
struct CudaMachine {
  static constexpr bool is_gpu = true;
  static constexpr std::size_t batch_limit = 1;

  device::CudaStream* stream;

  template <class Machine>
  static void queue(device::Stream& stream, const std::vector<Launch>& batch,
                    void (*run)(Machine&, const Launch&), std::string_view name) {
    Machine machine{};
    machine.stream = &static_cast<device::CudaStream&>(stream);
    for (const Launch& job : batch) run(machine, job);
    device::check(cudaGetLastError(), name);
  }

  template <class Body>
  void each(Index count, const Body& body, Index /*weight*/ = 1) {
    if (count == 0) return;
    const Index blocks = device::ceil_div<Index>(count, machine_threads);
    for_each<<<blocks, machine_threads, 0, stream->native()>>>(count, body);
  }

  void zero(void* data, std::size_t size_bytes) { stream->zero(data, size_bytes); }

  // CUB is slow to compile, so these are in a file of their own.
  /// For `int` and `Index`.
  template <class Number>
  void add_up(Number* numbers, Index count, std::byte* scratch);
  /// For every `Element`.
  template <class T>
  void sort(Index* keys, T* values, Index count, int bits, std::byte* scratch);
  /// The same for 32 bits. Returns where it has left both columns: in place, or in `scratch`, which
  /// has two aligned columns and then `sort_workspace_bytes`.
  std::pair<unsigned*, unsigned*> sort_short(unsigned* keys, unsigned* values, Index count,
                                             int bits, std::byte* scratch);

  template <class Item>
  const Item* near(const std::vector<Item>& items, std::byte* scratch) {
    stream->copy_snapshot(scratch, items.data(), items.size() * sizeof(Item));
    return as<Item>(scratch);
  }
};

}  // namespace spillway::kernels
