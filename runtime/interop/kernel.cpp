#include <fmt/format.h>

#include <climits>
#include <spillway/errors.hpp>

#include "runtime/core/engine.hpp"
#include "runtime/core/refusal.hpp"
#include "runtime/interop/streams.hpp"

namespace spillway {

class detail::LoadedKernel {
 public:
  std::shared_ptr<Engine> engine;
  const kernels::UserKernel* kernel;
  std::string name;
};

namespace cuda {
namespace {

std::array<unsigned, 3> checked_sides(const std::string& name, const char* what, const Dim3& dim,
                                      Index least) {
  const auto [lowest, highest] = std::minmax({dim.x, dim.y, dim.z});
  if (lowest < least || highest > INT_MAX) {
    throw ArgumentError{fmt::format("Kernel {}: {} x {} x {} is no valid number of {}", name, dim.x,
                                    dim.y, dim.z, what)};
  }
  return {static_cast<unsigned>(dim.x), static_cast<unsigned>(dim.y), static_cast<unsigned>(dim.z)};
}

}  // namespace

Kernel::Kernel(const Runtime& runtime, const std::string& source, const std::string& name) {
  runtime::Refusal::throw_if_any();
  const auto& engine = detail::StreamAccess::engine(runtime);
  loaded_ = std::make_shared<const detail::LoadedKernel>(
      detail::LoadedKernel{engine, &engine->kernels().user_kernel(source, name), name});
}

void Kernel::launch_with(const DeviceStream& where, const LaunchShape& shape,
                         std::span<const detail::KernelArgument> arguments) const {
  if (!loaded_) throw ArgumentError{"this Kernel has been moved from"};
  const auto& [engine, kernel, name] = *loaded_;
  engine->process().check("Kernel");
  const std::vector<std::size_t>& sizes = kernel->parameter_sizes();
  if (arguments.size() != sizes.size()) {
    throw ArgumentError{fmt::format("Kernel {}: it takes {} arguments, not {}", name, sizes.size(),
                                    arguments.size())};
  }
  std::vector<void*> addresses;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (arguments[i].size_bytes != sizes[i]) {
      throw ArgumentError{fmt::format("Kernel {}: argument {} has {} bytes, but it takes {}", name,
                                      i, arguments[i].size_bytes, sizes[i])};
    }
    addresses.push_back(const_cast<void*>(arguments[i].data));  // NOLINT(*-const-cast): only read
  }
  const kernels::UserKernel::Shape checked{checked_sides(name, "blocks", shape.blocks, 0),
                                           checked_sides(name, "threads", shape.threads, 1),
                                           shape.shared_bytes};
  if (std::ranges::count(checked.blocks, 0U) > 0) return;
  kernel->launch(detail::StreamAccess::stream(where), checked, addresses.data());
}

}  // namespace cuda
}  // namespace spillway
