#pragma once

#include "kernels/array/scans.hpp"
#include "kernels/registry.hpp"

namespace spillway::kernels::array {

/// A `SumGroups` with its addresses. Each chunk of lines fills a table with a row for each group.
template <class T>
struct GroupJob {
  GroupJob() = default;
  explicit GroupJob(const Launch& launch) {
    const auto& problem = launch.arguments_as<SumGroups>();
    groups = {as<Index>(launch.inputs[0]), problem.groups};
    from = {as<T>(launch.inputs[1]), problem.lines.from};
    lines = static_cast<int>(problem.lines.count);
    chunks = static_cast<int>(problem.chunks());
    chunk_lines = device::ceil_div(lines, chunks);
    to = as<Running<T>>(launch.outputs[0]);
    tables = chunks == 1 ? to : as<Running<T>>(launch.scratch);
  }

  Cells<Index> groups{};
  Cells<T> from{};
  Running<T>* tables = nullptr;
  Running<T>* to = nullptr;
  int lines = 0, chunks = 0, chunk_lines = 0;
};

std::shared_ptr<const device::Kernel> make_cpu_group_sums();
std::shared_ptr<const device::Kernel> make_cuda_group_sums();

inline void add_group_sums(Registry& registry,
                           const std::shared_ptr<const device::Kernel>& kernel) {
  registry.add<SumGroups>([kernel](const SumGroups& problem) {
    const Index tables = problem.chunks() > 1 ? problem.chunks() : 0;
    return make_call(
        kernel, problem,
        tables * problem.group_count * problem.lines.length * size_of(running_type(problem.type)));
  });
}

}  // namespace spillway::kernels::array
