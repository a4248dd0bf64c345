#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "kernels/machine/cuda_machine.cuh"

namespace spillway::kernels {

template <class Number>
void CudaMachine::add_up(Number* numbers, Index count, std::byte* scratch) {
  std::size_t room = scan_scratch_bytes(count);
  SPILLWAY_CHECK(cub::DeviceScan::InclusiveSum, scratch, room, numbers, numbers,
                 static_cast<int>(count), stream->native());
}

template <class T>
void CudaMachine::sort(Index* keys, T* values, Index count, int bits, std::byte* scratch) {
  using Bits = BitsOf<T>;
  const std::size_t column_bytes = device::aligned(count * sizeof(Index));
  cub::DoubleBuffer<Word> by(reinterpret_cast<Word*>(keys), as<Word>(scratch));
  cub::DoubleBuffer<Bits> with(reinterpret_cast<Bits*>(values), as<Bits>(scratch + column_bytes));
  std::size_t room = sort_workspace_bytes(count);
  SPILLWAY_CHECK(cub::DeviceRadixSort::SortPairs, scratch + 2 * column_bytes, room, by, with,
                 static_cast<int>(count), 0, bits, stream->native());
  if (by.selector != 0) stream->copy(keys, by.Current(), count * sizeof(Index));
  if (with.selector != 0) stream->copy(values, with.Current(), count * sizeof(T));
}

std::pair<unsigned*, unsigned*> CudaMachine::sort_short(unsigned* keys, unsigned* values,
                                                        Index count, int bits, std::byte* scratch) {
  const std::size_t column_bytes = device::aligned(count * sizeof(unsigned));
  cub::DoubleBuffer<unsigned> by(keys, as<unsigned>(scratch));
  cub::DoubleBuffer<unsigned> with(values, as<unsigned>(scratch + column_bytes));
  std::size_t room = sort_workspace_bytes(count);
  SPILLWAY_CHECK(cub::DeviceRadixSort::SortPairs, scratch + 2 * column_bytes, room, by, with,
                 static_cast<int>(count), 0, bits, stream->native());
  return {by.Current(), with.Current()};
}

template void CudaMachine::add_up(int*, Index, std::byte*);
template void CudaMachine::add_up(Index*, Index, std::byte*);
template void CudaMachine::sort(Index*, float*, Index, int, std::byte*);
template void CudaMachine::sort(Index*, double*, Index, int, std::byte*);
template void CudaMachine::sort(Index*, Index*, Index, int, std::byte*);

}  // namespace spillway::kernels
