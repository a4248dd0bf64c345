#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <type_traits>

#include "device/context.hpp"
#include "device/cuda/cuda_stream.hpp"
#include "kernels/sparse/algorithms.hpp"
#include "kernels/sparse/calls.hpp"
#include "kernels/sparse/fold_column.cuh"

namespace spillway::kernels::sparse {

// Not in an unnamed namespace: nvcc must be able to name the types that device lambdas come from.
namespace gpu {

constexpr int threads = 256;

template <class Body>
__global__ void for_each(Index count, const Body body) {
  const Index i = Index{blockIdx.x} * threads + threadIdx.x;
  if (i < count) body(i);
}

template <class Body>
__global__ void for_each_entry(const Pattern pattern, Index first_row, Index end_row,
                               const Body body) {
  const Index last = pattern.begin_of(end_row);
  for (Index i = pattern.begin_of(first_row) + Index{blockIdx.x} * threads + threadIdx.x; i < last;
       i += Index{gridDim.x} * threads) {
    body(i, pattern.box.row + pattern.row_of(i), pattern.box.col + pattern.columns[i]);
  }
}

struct Machine {
  static constexpr int columns_at_once = 1;  // Neighbouring threads take neighbouring columns.

  device::CudaStream* stream;

  template <class Body>
  void each(Index count, const Body& body, Index /*weight*/ = 1) {
    if (count == 0) return;
    for_each<<<device::ceil_div<Index>(count, threads), threads, 0, stream->native()>>>(count,
                                                                                        body);
  }

  // Only the device knows how many entries those rows have.
  template <class Body>
  void each_entry(const Pattern& pattern, Index first_row, Index end_row, const Body& body) {
    const Index blocks = std::min<Index>(device::ceil_div<Index>(pattern.count, threads),
                                         16 * stream->context().properties().processors);
    for_each_entry<<<blocks, threads, 0, stream->native()>>>(pattern, first_row, end_row, body);
  }

  void zero(void* data, std::size_t size_bytes) { stream->zero(data, size_bytes); }

  template <class Number>
  void add_up(Number* numbers, Index count, std::byte* scratch) {
    std::size_t room = scan_workspace_bytes(count);
    SPILLWAY_CHECK(cub::DeviceScan::InclusiveSum, scratch, room, numbers, numbers,
                   static_cast<int>(count), stream->native());
  }

  template <class T>
  void sort(Index* keys, T* values, Index count, Index limit, std::byte* scratch) {
    using Bits = std::conditional_t<sizeof(T) == 4, unsigned, Word>;
    const std::size_t column_bytes = device::aligned(count * sizeof(Index));
    cub::DoubleBuffer<Word> by(reinterpret_cast<Word*>(keys), as<Word>(scratch));
    cub::DoubleBuffer<Bits> with(reinterpret_cast<Bits*>(values), as<Bits>(scratch + column_bytes));
    std::size_t room = sort_workspace_bytes(count);
    SPILLWAY_CHECK(cub::DeviceRadixSort::SortPairs, scratch + 2 * column_bytes, room, by, with,
                   static_cast<int>(count), 0, 64 - __builtin_clzl(limit), stream->native());
    if (by.selector != 0) stream->copy(keys, by.Current(), count * sizeof(Index));
    if (with.selector != 0) stream->copy(values, with.Current(), count * sizeof(T));
  }

  // A copy from pageable memory has read its source by the time the call returns.
  const Index* near(const std::vector<Index>& numbers, std::byte* scratch) {
    stream->copy(scratch, numbers.data(), numbers.size() * sizeof(Index));
    return as<Index>(scratch);
  }

  template <class T>
  bool fold_column(const RowFold<T>& job) {
    column::launch(stream->native(), job);
    return true;
  }
};

class Kernel final : public device::Kernel {
 public:
  explicit Kernel(std::string_view name) : name_(name) {}
  [[nodiscard]] std::string_view name() const override { return name_; }

  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    Machine machine{static_cast<device::CudaStream*>(&stream)};
    for (const Launch& job : batch) run_any(machine, job);
    device::check(cudaGetLastError(), name_);
  }

 private:
  std::string_view name_;
};

}  // namespace gpu

std::shared_ptr<const device::Kernel> make_cuda_kernel(std::string_view name) {
  return std::make_shared<gpu::Kernel>(name);
}

}  // namespace spillway::kernels::sparse
