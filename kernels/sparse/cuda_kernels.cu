#include <algorithm>
#include <any>
#include <utility>
#include <vector>

#include "kernels/families.hpp"
#include "kernels/machine/cuda_machine.cuh"
#include "kernels/sparse/dots.cuh"
#include "kernels/sparse/fold_column.cuh"
#include "kernels/sparse/fold_wide.cuh"
#include "kernels/sparse/kernels.hpp"
#include "kernels/sparse/row_batches.cuh"

namespace spillway::kernels::sparse {

// Not in an unnamed namespace: nvcc must be able to name the types that device lambdas come from.
namespace gpu {

constexpr int threads = machine_threads;

template <class Body>
__global__ void for_each_entry(const Pattern pattern, Index first_row, Index end_row,
                               const Body body) {
  const Index last = pattern.begin_of(end_row);
  for (Index i = pattern.begin_of(first_row) + Index{blockIdx.x} * threads + threadIdx.x; i < last;
       i += Index{gridDim.x} * threads) {
    body(i, pattern.box.row + pattern.row_of(i, first_row, end_row),
         pattern.box.col + pattern.columns[i]);
  }
}

struct Machine : CudaMachine {
  static constexpr Index batch_products = batches::items;

  // Only the device knows how many entries those rows have.
  template <class Body>
  void each_entry(const Pattern& pattern, Index first_row, Index end_row, const Body& body) {
    const Index most = std::min(pattern.count, (end_row - first_row) * pattern.box.cols);
    if (most <= 0) return;
    const Index blocks = std::min<Index>(device::ceil_div<Index>(most, threads),
                                         16 * stream->context().properties().processors);
    for_each_entry<<<blocks, threads, 0, stream->native()>>>(pattern, first_row, end_row, body);
  }

  template <class T, class Total>
  void fold_dots(const RowFold<T, Total>& job, const SampledValues<T>& values) {
    teams::fold(stream->native(), std::vector{job}, values);
  }

  template <class T>
  void add_dots(const EntryDots<T>& job) {
    teams::add_dots(stream->native(), job);
  }

  template <class T>
  void multiply_batches(const RowBatches<T>& job) {
    batches::multiply<<<job.count, batches::threads, 0, stream->native()>>>(job);
  }
};

/// A tile's product with a few columns takes little longer than its launch, so like ones share
/// that.
class FoldMachine : public CudaMachine {
 public:
  static constexpr std::size_t batch_limit = most_table_jobs;

  static void queue(device::Stream& stream, const std::vector<Launch>& batch,
                    void (*run)(FoldMachine&, const Launch&), std::string_view name) {
    FoldMachine machine{};
    machine.stream = &static_cast<device::CudaStream&>(stream);
    for (const Launch& job : batch) run(machine, job);
    machine.launch_waiting();
    device::check(cudaGetLastError(), name);
  }

  template <class T, class Total>
  void fold_rows(const RowFold<T, Total>& job) {
    using Jobs = std::vector<RowFold<T, Total>>;
    auto* like = std::any_cast<Jobs>(&waiting_);
    if (like != nullptr && like->size() < most_table_jobs && like->front().width == job.width &&
        (like->front().dense == nullptr) == (job.dense == nullptr)) {
      return like->push_back(job);
    }
    launch_waiting();
    waiting_ = Jobs{job};
    launch_ = [](cudaStream_t on, const std::any& jobs) {
      const auto& tiles = std::any_cast<const Jobs&>(jobs);
      // Only products have several columns, and their cells are real.
      if constexpr (is_real<T> && !RowFold<T, Total>::is_scaled) {
        if (tiles[0].width > 1) return teams::fold(on, tiles, teams::StoredValues{});
      }
      column::launch(on, tiles);
    };
  }

 private:
  void launch_waiting() {
    if (waiting_.has_value()) launch_(stream->native(), std::exchange(waiting_, {}));
  }

  std::any waiting_;  ///< Jobs of one type.
  void (*launch_)(cudaStream_t, const std::any&) = nullptr;
};

}  // namespace gpu

void add_cuda_kernels(Registry& registry, device::ContextPool& /*pool*/) {
  add_kernels<gpu::Machine, gpu::FoldMachine>(registry);
}

}  // namespace spillway::kernels::sparse
