// Kernels that are written once for both back ends take a `Machine`, which supplies:
//   each(count, body)                body(i) for every i, in any order
//   zero(data, size_bytes)
//   add_up(numbers, count, scratch)  an inclusive scan of integers, in place
//   sort(keys, values, count, bits, scratch)  in place and stable, by keys below 2^bits
//   near(items, scratch)             a host vector where `body` can read it
// No result may depend on the order in which bodies run.
#pragma once

#include <type_traits>
#include <utility>

#include "device/kernel.hpp"
#include "device/sizes.hpp"
#include "kernels/strides.hpp"
#include "kernels/types/dispatch.hpp"
#include "kernels/types/portable.hpp"

#ifdef __CUDACC__
#define SPILLWAY_BODY [=] __device__
#else
#define SPILLWAY_BODY [=]
#endif

namespace spillway::kernels {

using device::Launch;

template <class T>
T* as(std::byte* data) {
  return reinterpret_cast<T*>(data);
}

/// The first i in [first, last) that is not `below`, which holds up to some point and then never.
template <class Below>
SPILLWAY_PORTABLE Index bisect(Index first, Index last, Below below) {
  while (first < last) {
    const Index middle = first + (last - first) / 2;
    if (below(middle)) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}

/// The bits that it takes to write a positive number.
constexpr int bits_in(Index number) { return 64 - __builtin_clzl(number); }

constexpr std::size_t scan_scratch_bytes(Index count) { return count / 16 + 4096; }

/// Room for a back end's own use while it sorts so many numbers.
constexpr std::size_t sort_workspace_bytes(Index count) {
  return count + (count > 1024 ? 64 * 1024 : 1024);
}
constexpr std::size_t sort_scratch_bytes(Index count) {
  return 2 * device::aligned(count * sizeof(Word)) + sort_workspace_bytes(count);
}

}  // namespace spillway::kernels
