#include "kernels/fused/cuda/geometry.hpp"

#include <algorithm>
#include <bit>

#include "device/sizes.hpp"
#include "kernels/fused/cuda/region_job.hpp"

namespace spillway::kernels::cuda {
namespace {

using device::ceil_div;

constexpr int warp = 32;
/// Loads that a thread keeps in flight: enough to cover the memory's latency at low occupancy.
constexpr int bytes_in_flight = 128;
/// Column states that a thread can hold without spilling registers.
constexpr int most_state_bytes = 160;
/// Enough for one block to fill a large GPU by itself.
constexpr Index chunks_per_block = 512;

/// More only takes longer to compile.
constexpr int most_code_size = 256;
/// The columns of a tile that goes through shared memory.
constexpr int turned_cols = 64;

/// Whether all the parts of an input pass a test.
template <class Test>
bool all_parts(const RegionProblem& problem, std::size_t input, const Test& test) {
  return problem.quarters.empty()
             ? test(problem.inputs[input])
             : std::ranges::all_of(problem.quarters[input].parts, test, &Quarters::Part::strides);
}

bool has_unit_stride(const Strides& cells) { return cells.col == 1; }
bool starts_packs(const Strides& cells, int width) {
  return (cells.offset | cells.row) % width == 0;
}

int code_size_of(Reduction reduction) {
  if (reduction == Reduction::prod) return 64;
  return reduction == Reduction::exp_tail ? 16 : finds_position(reduction) ? 4 : 2;
}

int code_size_of(const Instruction& step) {
  if (step.code == Code::scalar || step.code == Code::spread) return 0;
  if (step.code != Code::map)
    return step.code == Code::reduce_row ? code_size_of(step.reduction) : 1;
  if (step.operation == Operation::divide || step.operation == Operation::sqrt ||
      step.operation == Operation::inverse_root) {
    return 8;
  }
  return facts_of(step.operation).price == Price::cheap ? 1 : 16;
}

int previous_power_of_two(int n) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(n)));
}
int next_power_of_two(int n) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(n))); }

/// The fewest lanes that hold a row, since each doubling adds a step to every row reduction.
void hold_row(Geometry& geometry, int packs, int most_cells, int least_lanes) {
  const int most_slots = std::max(1, most_cells / geometry.width);
  if (packs * geometry.width <= 4) {  // Neighbouring threads' rows still share their cache lines.
    geometry.lanes = 1;
    geometry.slots = packs;
    return;
  }
  geometry.lanes = std::clamp(next_power_of_two(ceil_div(packs, most_slots)),
                              std::min(next_power_of_two(packs), least_lanes), region_threads);
  geometry.slots = ceil_div(packs, geometry.lanes);
}

/// The widest chunk that leaves few threads idle at the right edge.
void tile_row(Geometry& geometry, int packs, int most_lanes) {
  if (packs < 4 * warp) {
    geometry.lanes =
        std::clamp(next_power_of_two(packs) / 4, std::min(next_power_of_two(packs), 8), warp);
    geometry.slots = ceil_div(packs, geometry.lanes);
    return;
  }
  geometry.lanes = most_lanes;
  while (geometry.lanes > warp &&
         Index{ceil_div(packs, geometry.lanes)} * geometry.lanes > Index{packs} * 9 / 8) {
    geometry.lanes /= 2;
  }
}

}  // namespace

GeometryPlanner::GeometryPlanner(const Program& program)
    : works_on_rows_(program.reduces_rows()),
      reduces_(program.reduces()),
      instructions_(static_cast<int>(program.instructions.size())) {
  for (const Instruction& step : program.instructions) {
    const auto bytes = static_cast<int>(size_of(step.type));
    code_size_ += code_size_of(step);
    if (step.code == Code::map && facts_of(step.operation).price != Price::cheap) {
      dear_operations_ += is_random(step.operation) ? 4 : 1;
    }
    if (step.code == Code::reduce_row) {
      has_row_variance_ = has_row_variance_ || step.reduction == Reduction::var;
      const PartKind kind{step.reduction, program.instructions[step.operands[0]].type};
      largest_state_bytes_ = std::max(largest_state_bytes_, state_bytes(kind));
    }
    if (step.code == Code::product) {
      product_ = step;
      streamed_inputs_ |= 1U << step.slot;
    }
    if (step.code == Code::load && step.wide && !step.varies) repeated_inputs_ |= 1U << step.slot;
    if (step.code != Code::load || !step.varies) continue;
    (step.wide ? wide_load_bytes_ : narrow_load_bytes_) += bytes;
    if (!step.wide) continue;
    widest_cell_bytes_ = std::max(widest_cell_bytes_, bytes);
    streamed_inputs_ |= 1U << step.slot;
  }
  for (const Output& output : program.outputs) {
    const Instruction& step = program.instructions[output.value];
    if (output.sink == Sink::store) {
      const int bytes = step.wide ? static_cast<int>(size_of(step.type)) : 0;
      widest_cell_bytes_ = std::max(widest_cell_bytes_, bytes);
      stored_bytes_ += bytes;
      continue;
    }
    const std::size_t bytes = state_bytes(program.part_kind(output));
    largest_state_bytes_ = std::max(largest_state_bytes_, bytes);
    closes_ = true;
    code_size_ += code_size_of(output.reduction);
    works_on_rows_ = works_on_rows_ || output.sink == Sink::per_row;
    if (output.sink == Sink::per_col) col_state_bytes_ += static_cast<int>(bytes);
  }
  has_many_sums_ = program.outputs.size() > Program::max_large_outputs && largest_state_bytes_ <= 8;
}

int GeometryPlanner::pack_width(int cols) const {
  int width = 16 / widest_cell_bytes_;
  while (cols % width != 0) width /= 2;
  return width;
}

bool GeometryPlanner::turns(const RegionProblem& problem) const {
  return problem.transposed != 0 && !works_on_rows_ && !product_ &&
         std::min(problem.rows, problem.cols) >= turned_cols / 2 &&
         4 * col_state_bytes_ <= most_state_bytes;
}

bool GeometryPlanner::is_aligned(const RegionProblem& problem, int width) const {
  const auto fits = [&](const Strides& cells) {
    return cells.col != 1 || starts_packs(cells, width);
  };
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if ((streamed_inputs_ >> i & 1U) != 0 && !all_parts(problem, i, fits)) return false;
  }
  return !problem.target || fits(*problem.target);
}

bool GeometryPlanner::is_stencil(const RegionProblem& problem) const {
  return (problem.nearby & streamed_inputs_) != 0 && !works_on_rows_ && !product_ &&
         col_state_bytes_ == 0;
}

/// Many cells for each thread leave few steps, and mostly no barrier, to a reduction.
int GeometryPlanner::cells_of_a_row() const {
  const int by_memory = bytes_in_flight / std::max(wide_load_bytes_, widest_cell_bytes_);
  const int by_code_size = 5 * most_code_size / std::max(1, code_size_);
  return previous_power_of_two(std::max(8, std::min(by_memory, by_code_size)));
}

// Where cells lie may depend on the number of devices, so it must not change the order of a sum.
Geometry GeometryPlanner::geometry(const RegionProblem& problem) const {
  const int cols = problem.cols;
  Geometry geometry;
  geometry.width = pack_width(cols);
  if (product_) return {4, ceil_div(cols, 4 * geometry.width), geometry.width, 2};
  if (turns(problem)) {
    geometry.lanes = std::min(warp, turned_cols / geometry.width);
    geometry.slots = turned_cols / geometry.chunk_cols();
    geometry.unroll = previous_power_of_two(unroll(geometry));
    return geometry;
  }
  // Neighbouring lanes then take neighbouring cells, which touches the fewest cache lines.
  if (is_stencil(problem) || (!reduces_ && !is_aligned(problem, geometry.width)))
    geometry.width = 1;
  const bool fits_a_thread =
      cols <= 16 / widest_cell_bytes_ && cols * col_state_bytes_ <= most_state_bytes;
  // A row too long for registers is cut into chunks, each with a partial result.
  const bool is_cut = cols > Program::max_row_width;
  if (col_state_bytes_ > 0 && (works_on_rows_ || fits_a_thread)) {
    hold_row(geometry, (is_cut ? 2048 : cols) / geometry.width, 8, 8);
  } else if (works_on_rows_) {
    const int packs = (is_cut ? warp * cells_of_a_row() : cols) / geometry.width;
    hold_row(geometry, packs, cells_of_a_row(), packs <= 6 ? 2 : packs <= 24 ? 4 : 8);
  } else {
    // Narrow, tall chunks write few partial results per column.
    tile_row(geometry, cols / geometry.width, col_state_bytes_ > 0 ? warp : region_threads);
    if (geometry.slots * geometry.width * col_state_bytes_ > most_state_bytes) {
      geometry.lanes = std::min(geometry.lanes * next_power_of_two(geometry.slots), warp);
      geometry.slots = 1;
    }
  }
  geometry.unroll = unroll(geometry);
  if (is_stencil(problem)) geometry.unroll = std::min(geometry.unroll, 4);
  return geometry;
}

int GeometryPlanner::unroll(const Geometry& geometry) const {
  if (wide_load_bytes_ + narrow_load_bytes_ == 0) return 1;
  const int cells = geometry.slots * geometry.width;
  const int row_bytes = std::max(8, cells * wide_load_bytes_ + narrow_load_bytes_);
  const int by_memory = std::clamp((bytes_in_flight + row_bytes / 2) / row_bytes, 1, 8);
  const int by_length = std::clamp(256 / (instructions_ * cells), 1, by_memory);
  if (col_state_bytes_ > 0) return std::max(by_length, wide_load_bytes_ == 0 ? 2 : 1);
  if (is_bound_by_arithmetic()) return std::min(by_length, 2);
  return code_size_ * cells * by_memory > most_code_size ? std::min(by_memory, 4) : by_memory;
}

/// Such a kernel has room for few threads, which spend long on each row.
bool GeometryPlanner::lacks_registers(const Geometry& geometry) const {
  return works_on_rows_ && !product_ && col_state_bytes_ == 0 && stored_bytes_ > 0 &&
         geometry.slots * geometry.width > 8 && (has_row_variance_ || repeated_inputs_ != 0);
}

int GeometryPlanner::steps_ahead(const Geometry& geometry, const RegionProblem& problem) const {
  // Most of a stencil's loads in flight are of the same cells.
  if (is_stencil(problem) && !turns(problem) && !closes_) {
    return std::max(2, 16 / (geometry.slots * geometry.unroll));
  }
  // Column states leave room for few threads. Those keep the memory busy without help only in a
  // long pass over 8-byte cells, with no barriers.
  const bool starves =
      col_state_bytes_ > 0 && (problem.alone || widest_cell_bytes_ == 4 || geometry.lanes > warp);
  return starves || lacks_registers(geometry) ? 1 : 0;
}

Variant GeometryPlanner::variant(const RegionProblem& problem) const {
  Variant variant{geometry(problem)};
  const Geometry& shape = variant.geometry;
  variant.inner = problem.inner;
  variant.quartered = !problem.quarters.empty();
  variant.packs_stores = !problem.target || starts_packs(*problem.target, shape.width);
  variant.spans_rows = !product_ && problem.cols <= shape.chunk_cols() &&
                       problem.cols >= shape.chunk_cols() - shape.lanes * shape.width;
  variant.rolls = !product_ && col_state_bytes_ == 0 && !is_bound_by_arithmetic() &&
                  shape.unroll > 1 &&
                  code_size_ * shape.slots * shape.width * shape.unroll > most_code_size;
  variant.reloads = lacks_registers(shape);
  variant.steps_ahead = steps_ahead(shape, problem);
  variant.least_blocks = product_ ? 2 : has_many_sums_ && problem.cols == 1 ? 3 : 0;
  choose_accesses(variant, problem);
  return variant;
}

void GeometryPlanner::choose_accesses(Variant& variant, const RegionProblem& problem) const {
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (((streamed_inputs_ | repeated_inputs_) >> i & 1U) == 0) continue;
    const bool is_factor = product_ && i == product_->slot;
    const int width =
        is_factor ? 16 / static_cast<int>(size_of(product_->type)) : variant.geometry.width;
    const auto has_packs = [&](const Strides& cells) { return starts_packs(cells, width); };
    if (!all_parts(problem, i, has_unit_stride)) {
      variant.strided_inputs |= 1U << i;
    } else if (all_parts(problem, i, has_packs) && (!is_factor || problem.inner % width == 0)) {
      variant.packed_inputs |= 1U << i;
    }
  }
  if (turns(problem) && !variant.quartered) variant.turned_inputs = problem.transposed;
  if (variant.steps_ahead > 0) {
    variant.prefetched_inputs = streamed_inputs_ & ~variant.strided_inputs & ~problem.nearby;
  }
}

/// With no partial results to save, short chunks even out the work best.
int GeometryPlanner::steps_of_a_chunk(const Geometry& geometry,
                                      const RegionProblem& problem) const {
  if (lacks_registers(geometry)) return 4;
  if (is_bound_by_arithmetic()) return works_on_rows_ ? 1 : 16 / geometry.unroll;
  const int cell_bytes = std::max(wide_load_bytes_ + stored_bytes_, narrow_load_bytes_ + 4);
  const int step_bytes = geometry.unroll * geometry.slots * geometry.width * cell_bytes;
  return std::max(ceil_div(64, step_bytes), steps_ahead(geometry, problem));
}

int GeometryPlanner::chunk_rows(const Geometry& geometry, const RegionProblem& problem) const {
  const Index col_chunks = ceil_div(problem.cols, geometry.chunk_cols());
  const Index row_pieces = problem.rows * col_chunks;
  Index rows = ceil_div(row_pieces, chunks_per_block);
  // Partial results should cost well under 1% of the traffic, unless that starves the GPU.
  rows = std::max(rows, std::min<Index>(std::bit_floor(64U * col_state_bytes_), row_pieces / 128));
  if (problem.alone && col_state_bytes_ > 0) {
    // As many chunks as a large GPU runs at once: a second round would cost more than it evens out.
    const Index at_once = geometry.slots * geometry.width <= 2 ? 512 : 256;
    rows = ceil_div<Index>(problem.rows, std::max<Index>(1, at_once / col_chunks));
  }
  // A small problem in one chunk needs no second kernel.
  if (closes_) rows = std::max<Index>(rows, 8192 / geometry.chunk_cols());
  // Each chunk loads the right operand again.
  if (product_) rows = std::max<Index>(rows, std::min(1024, problem.rows / 64));
  const Index step = Index{region_threads} / geometry.lanes * geometry.unroll;
  if (!closes_ && !product_) rows = std::min(rows, step * steps_of_a_chunk(geometry, problem));
  return static_cast<int>(ceil_div(std::min<Index>(rows, problem.rows), step) * step);
}

std::size_t GeometryPlanner::shared_bytes(const Variant& variant) const {
  const Geometry& shape = variant.geometry;
  const int step = region_threads / shape.lanes * shape.unroll;
  const std::size_t tile_bytes =
      variant.turned_inputs != 0 ? (step + 1) * turned_cols * widest_cell_bytes_ : 0;
  return std::max(tile_bytes, largest_state_bytes_ * region_threads);
}

}  // namespace spillway::kernels::cuda
