// An operation that Spillway lacks, the cube root, as the program's own code: a CUDA kernel on a
// GPU and a loop on a CPU device. The runtime still shards, places and evicts the blocks.
#include <cmath>
#include <cstdio>
#include <optional>
#include <spillway/cuda.hpp>
#include <spillway/spillway.hpp>

#include "common/program.hpp"

namespace {

namespace sw = spillway;
using sw::Index;
using Matrix = sw::Matrix<double>;

constexpr const char* usage = R"(usage: custom_kernel FILE [OUTPUT]
Takes the cube root of each cell and prints their sum. Writes the roots to OUTPUT, if given.
)";

// Compiled at run time, so this file needs no CUDA compiler.
constexpr const char* source = R"(
extern "C" __global__ void cube_root(spillway::BlockView<double> out,
                                     spillway::BlockView<const double> in) {
  const spillway::Index cell = spillway::Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (cell >= out.rows * out.cols) return;
  const spillway::Index row = cell / out.cols, col = cell % out.cols;
  out(row, col) = cbrt(in(row, col));
}
)";

Matrix cube_root(const sw::Runtime& rt, const Matrix& X) {
  // A callback may launch a kernel, but not make one.
  std::optional<sw::cuda::Kernel> kernel;
  if (rt.on_gpu()) kernel.emplace(rt, source, "cube_root");

  const auto on_block = [&](sw::BlockContext& context, sw::BlockView<double> out,
                            sw::BlockView<const double> in) {
    if (kernel) {
      kernel->launch(context, sw::cuda::LaunchShape::covering(out.rows * out.cols), out, in);
      return;
    }
    for (Index row = 0; row < out.rows; ++row) {
      for (Index col = 0; col < out.cols; ++col) out(row, col) = std::cbrt(in(row, col));
    }
  };
  return map_blocks({.name = "cube_root"}, on_block, X);
}

void run(const example::Arguments& arguments) {
  if (arguments.empty() || arguments.size() > 2) throw example::UsageError{"wrong arguments"};
  sw::Runtime rt;
  const Matrix X = example::read_finite(rt, arguments[0]).to_dense();

  // The result is a matrix like any other.
  const Matrix roots = cube_root(rt, X);
  example::require(min(abs(roots * roots * roots - X) <= 1e-14 * abs(X)).item() != 0,
                   "check failed: the cubes of the roots are not the cells");

  if (arguments.size() == 2) write(arguments[1], roots);
  const double total = sum(roots).item();  // Every rank reads, and one prints.
  if (rt.rank() == 0) std::printf("sum of cube roots: %.9g\n", total);
}

}  // namespace

int main(int argc, char** argv) {
  return example::run_program("custom_kernel", usage, {argv + 1, argv + argc}, run);
}
