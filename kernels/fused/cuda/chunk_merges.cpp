#include "kernels/fused/cuda/chunk_merges.hpp"

#include <bitset>

#include "kernels/moves/cuda_moves.hpp"

namespace spillway::kernels::cuda {
namespace {

void add_merges(Merges& merges, const Program& program, std::span<const device::Launch> batch,
                std::size_t output) {
  const auto cell_bytes =
      static_cast<Index>(state_bytes(program.part_kind(program.outputs[output])));
  for (const device::Launch& job : batch) {
    const auto& chunks = job.arguments_as<ChunkedProblem>();
    if (!chunks.needs_merge(output)) continue;
    const auto [problem, parts, count, to] = chunks.merge(program, job, output);
    merges.add({to, problem.divisor, count, static_cast<int>(problem.cells), problem.finish}, parts,
               problem.cells * cell_bytes);
  }
}

}  // namespace

// Outputs of one kind and size share their launches.
void merge_chunks(device::CudaStream& stream, const Program& program,
                  std::span<const device::Launch> batch) {
  const std::vector<Output>& outputs = program.outputs;
  std::bitset<Program::max_outputs> merged;
  for (std::size_t first = 0; first < outputs.size(); ++first) {
    if (outputs[first].sink == Sink::store || outputs[first].sink == Sink::best ||
        merged.test(first))
      continue;
    const PartKind kind = program.part_kind(outputs[first]);
    Merges merges(stream.native(), kind);
    for (std::size_t i = first; i < outputs.size(); ++i) {
      if (outputs[i].sink != outputs[first].sink || program.part_kind(outputs[i]) != kind) continue;
      add_merges(merges, program, batch, i);
      merged.set(i);
    }
    merges.flush();
  }
}

}  // namespace spillway::kernels::cuda
