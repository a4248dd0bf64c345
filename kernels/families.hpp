// Each family of kernels adds its own to a back end's registry.
#pragma once

#include "kernels/registry.hpp"

namespace spillway::device {
class ContextPool;
}

namespace spillway::kernels {

namespace array {
void add_cpu_kernels(Registry& registry);
void add_cuda_kernels(Registry& registry, device::ContextPool& pool);
}  // namespace array

namespace batch {
void add_cpu_kernels(Registry& registry);
void add_cuda_kernels(Registry& registry, device::ContextPool& pool);
}  // namespace batch

namespace factor {
void add_cpu_kernels(Registry& registry);
void add_cuda_kernels(Registry& registry, device::ContextPool& pool);
}  // namespace factor

namespace moves {
void add_cpu_kernels(Registry& registry);
void add_cuda_kernels(Registry& registry, device::ContextPool& pool);
}  // namespace moves

namespace nn {
void add_cpu_kernels(Registry& registry);
void add_cuda_kernels(Registry& registry, device::ContextPool& pool);
}  // namespace nn

namespace product {
void add_cpu_kernels(Registry& registry);
void add_cuda_kernels(Registry& registry, device::ContextPool& pool);
}  // namespace product

namespace sparse {
void add_cpu_kernels(Registry& registry);
void add_cuda_kernels(Registry& registry, device::ContextPool& pool);
}  // namespace sparse

}  // namespace spillway::kernels
