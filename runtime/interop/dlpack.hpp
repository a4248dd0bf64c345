// DLPack tensors to and from matrices that have their cells in row-major order.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/graph/build.hpp"
#include "runtime/interop/dlpack_structs.hpp"
#include "runtime/io/boxes.hpp"

struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace spillway::runtime::dlpack {

/// One of the engine's logical devices, or else the host.
using Location = std::optional<std::size_t>;

[[nodiscard]] DLDevice device_at(const Engine& engine, Location location);
/// The host, or the first logical device on that GPU. @throws ArgumentError for any other.
[[nodiscard]] Location location_of(std::string_view operation, const Engine& engine, int type,
                                   int id);

/// A copy of a dense matrix, as a `DLManagedTensor` or a `DLManagedTensorVersioned` of that shape.
/// It is complete on return, unless it is on a GPU and there is a `consumer` to wait for it.
template <class Managed>
[[nodiscard]] Managed* export_tensor(const Handle& matrix, std::vector<Index> shape,
                                     Location location, std::optional<CUstream_st*> consumer);

/// A tensor whose type and device suit an engine. Its extents have not been checked.
struct Tensor {
  const DLTensor* fields = nullptr;
  ElementType type{};
  std::vector<Index> shape{};
  Location location{};
};

/// Local. @throws ArgumentError
[[nodiscard]] Tensor inspect(const Engine& engine, const DLManagedTensor* managed);
[[nodiscard]] Tensor inspect(const Engine& engine, const DLManagedTensorVersioned* managed);

/// Copies it, on the spare stream if it is on a GPU, and waits for that. Its extents are valid, and
/// the matrix's are as in a `Folding`.
[[nodiscard]] Handle import_tensor(const EnginePtr& engine, const Tensor& tensor, Index rows,
                                   Index cols);

template <class Managed>
void call_deleter(Managed* managed) {
  if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
}

}  // namespace spillway::runtime::dlpack
