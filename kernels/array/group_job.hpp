#pragma once

#include "kernels/array/scans.hpp"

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

}  // namespace spillway::kernels::array
