#include "kernels/fused/cpu/strips.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <vector>

#include "device/sizes.hpp"
#include "kernels/fused/chunks.hpp"
#include "kernels/fused/cpu/bands.hpp"
#include "kernels/fused/cpu/linked_program.hpp"
#include "kernels/fused/cpu/strip_loops.hpp"
#include "kernels/machine/cpu_kernel.hpp"
#include "kernels/moves/cpu_moves.hpp"

namespace spillway::kernels::cpu {
namespace {

constexpr int strip_cells = 1024;
constexpr int chunk_cells = 128 * strip_cells;

/// Long rows go a few together, since each step on one cell for each row takes as long as several.
int strip_rows(int cols) {
  return std::max(strip_cells / cols, std::clamp(2 * strip_cells / cols, 1, 4));
}

/// The work of one chunk.
class ChunkRun {
 public:
  ChunkRun(const LinkedProgram& linked, const device::Launch& launch, int chunk)
      : linked_(linked),
        program_(linked.program),
        launch_(launch),
        chunks_(launch.arguments_as<ChunkedProblem>()),
        problem_(chunks_.problem()),
        chunk_(chunk),
        row_chunk_(chunk / chunks_.col_chunks()),
        col_chunk_(chunk % chunks_.col_chunks()),
        row_(Index{row_chunk_} * chunks_.chunk_rows()),
        end_row_(std::min<Index>(problem_.rows, row_ + chunks_.chunk_rows())),
        col_(Index{col_chunk_} * chunks_.chunk_cols()),
        cols_(std::min<Index>(chunks_.chunk_cols(), problem_.cols - col_)),
        rows_(std::min<Index>(strip_rows(chunks_.chunk_cols()), end_row_ - row_)),
        value_bytes_(device::aligned(rows_ * cols_ * sizeof(double))),
        states_bytes_(device::aligned(std::max(rows_, cols_) * largest_state_bytes)),
        memory_(linked.buffer_count * value_bytes_ + (program_.outputs.size() + 1) * states_bytes_),
        values_(program_.instructions.size()) {}

  void run() {
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      const Sink sink = program_.outputs[i].sink;
      if (sink != Sink::store) linked_.closings[i].loops.start(states(i), cols_);
    }
    compute(linked_.once);
    for (; row_ < end_row_; row_ += rows_) {
      rows_ = std::min(rows_, end_row_ - row_);
      compute(linked_.for_each_strip);
      for (std::size_t i = 0; i < program_.outputs.size(); ++i) consume(i);
    }
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      const Sink sink = program_.outputs[i].sink;
      if (sink == Sink::whole) deliver(i, chunk_, 1);
      if (sink == Sink::per_col) deliver(i, Index{row_chunk_} * problem_.cols + col_, cols_);
    }
  }

 private:
  static constexpr std::size_t largest_state_bytes = 32;
  /// So many rows of a transposed input use whole cache lines.
  static constexpr Index turned_rows = 32;

  std::byte* buffer(std::size_t index) { return memory_.data() + index * value_bytes_; }
  std::byte* states(std::size_t output) {
    return buffer(linked_.buffer_count) + output * states_bytes_;
  }
  [[nodiscard]] Index width(const Instruction& step) const { return step.wide ? cols_ : 1; }

  template <class T>
  [[nodiscard]] T scalar(std::size_t slot) const {
    return std::bit_cast<T>((*launch_.parameters)[slot]);
  }
  [[nodiscard]] double divisor(Reduction reduction, std::size_t slot) const {
    return has_divisor(reduction) ? scalar<double>(slot) : 1;
  }

  void compute(const std::vector<ValueId>& values) {
    for (const ValueId value : values) values_[value] = execute(value);
  }

  const std::byte* execute(std::size_t index) {
    const Instruction& step = program_.instructions[index];
    const LinkedStep& linked = linked_.steps[index];
    const std::byte* first = values_[step.operands[0]];
    std::byte* to = buffer(linked.buffer);
    if (linked.stored_as && (rows_ == 1 || chunks_.output_stride(step.wide) == width(step))) {
      to = destination(step, *linked.stored_as);
    }
    auto* positions = reinterpret_cast<Index*>(to);
    switch (step.code) {
      case Code::load: return load(step, to);
      case Code::product: return multiply(step);
      case Code::scalar:
        std::memcpy(to, &(*launch_.parameters)[step.slot], size_of(step.type));
        copy_cells(step.type, to, 1, to, {}, rows_, 1);
        break;
      case Code::row_position:
        std::iota(positions, positions + rows_,
                  scalar<Index>(step.slot) + problem_.row_origin + row_);
        break;
      case Code::col_position:
        for (Index row = 0; row < rows_; ++row) {
          std::iota(positions + row * cols_, positions + (row + 1) * cols_,
                    scalar<Index>(step.slot) + problem_.col_origin + col_);
        }
        break;
      case Code::map:
        if (linked.row_map == nullptr) {
          linked.map(to, first, values_[step.operands[1]], values_[step.operands[2]],
                     rows_ * width(step));
        } else {
          const Index rows = program_.instructions[linked.narrow].varies ? rows_ : 1;
          linked.row_map(to, values_[linked.wide], values_[linked.narrow], rows,
                         rows_ / rows * cols_);
        }
        break;
      case Code::spread: copy_cells(step.type, to, cols_, first, {0, 1, 0}, rows_, cols_); break;
      case Code::reduce_row: {
        const ReduceLoops& loops = linked.row_reduction.loops;
        std::byte* totals = states(program_.outputs.size());
        loops.start(totals, rows_);
        StripCells strip = strip_for(linked.row_reduction);
        strip.col_step = 1;
        loops.add_per_row(totals, strip);
        loops.deliver(to, 0, totals, rows_, true, divisor(step.reduction, step.slot));
        break;
      }
    }
    return to;
  }

  /// Cells that are already dense are used where they lie.
  const std::byte* load(const Instruction& step, std::byte* to) {
    const Index cols = width(step);
    Quarters::Part part{step.slot, problem_.inputs[step.slot]};
    bool is_in_one_part = true;
    if (!problem_.quarters.empty()) {
      const Quarters& quarters = problem_.quarters[step.slot];
      const std::size_t first = quarters.index_at(row_, col_);
      is_in_one_part = first == quarters.index_at(row_ + rows_ - 1, col_ + cols - 1);
      part = quarters.parts.at(first);
    }
    const auto& [input, strides] = part;
    std::optional<Band>& band = bands_.at(step.slot);
    if (!band && strides.row == 1 && strides.col > 1 && cols > 1 && rows_ < turned_rows &&
        row_ + rows_ < end_row_) {
      band.emplace(device::ceil_div(turned_rows, rows_) * rows_, cols * size_of(step.type),
                   end_row_);
    }
    if (band) {
      return band->strip_at(row_, [&](std::byte* cells, Index row, Index rows) {
        copy_input(step, cells, row, rows);
      });
    }
    if (is_in_one_part && (cols == 1 || strides.col == 1) && (rows_ == 1 || strides.row == cols)) {
      return launch_.inputs[input] +
             (strides.offset + row_ * strides.row + col_ * strides.col) * size_of(step.type);
    }
    copy_input(step, to, row_, rows_);
    return to;
  }

  /// The chunk's columns of some rows.
  void copy_input(const Instruction& step, std::byte* to, Index top, Index rows) const {
    const Index cols = width(step);
    const auto copy = [&](Quarters::Part part, Index row, Index col, Index height, Index length) {
      if (height == 0 || length == 0) return;
      part.strides.offset += (top + row) * part.strides.row + (col_ + col) * part.strides.col;
      copy_cells(step.type, to + (row * cols + col) * size_of(step.type), cols,
                 launch_.inputs[part.input], part.strides, height, length);
    };
    if (problem_.quarters.empty()) {
      return copy({step.slot, problem_.inputs[step.slot]}, 0, 0, rows, cols);
    }
    const Quarters& quarters = problem_.quarters[step.slot];
    const Index row = std::clamp<Index>(quarters.row - top, 0, rows);
    const Index col = std::clamp<Index>(quarters.col - col_, 0, cols);
    copy(quarters.parts[0], 0, 0, row, col);
    copy(quarters.parts[1], 0, col, row, cols - col);
    copy(quarters.parts[2], row, 0, rows - row, col);
    copy(quarters.parts[3], row, col, rows - row, cols - col);
  }

  const std::byte* multiply(const Instruction& step) {
    const Strides left = problem_.inputs[step.slot];
    std::optional<Band>& band = bands_.at(step.slot);
    if (!band) {
      Strides right = problem_.inputs[step.slot + 1];
      right.offset += col_ * right.col;
      product_.emplace(step.type, launch_.inputs[step.slot + 1], right, problem_.inner, cols_);
      band.emplace(product_->band_rows(rows_, left), cols_ * size_of(step.type), end_row_);
    }
    return band->strip_at(row_, [&](std::byte* cells, Index row, Index rows) {
      product_->multiply(cells, launch_.inputs[step.slot],
                         {left.offset + row * left.row, left.row, left.col}, rows);
    });
  }

  [[nodiscard]] StripCells strip_for(const LinkedReduction& reduction) const {
    const Index cols = width(program_.instructions[reduction.cells]);
    return {values_[reduction.cells],
            rows_,
            cols,
            0,
            0,
            0,
            reduction.factors ? values_[*reduction.factors] : nullptr,
            reduction.shares_factors ? 0 : cols};
  }

  void consume(std::size_t index) {
    const Output& output = program_.outputs[index];
    const Instruction& step = program_.instructions[output.value];
    const ReduceLoops& loops = linked_.closings[index].loops;
    StripCells strip = strip_for(linked_.closings[index]);
    if (output.sink != Sink::store && finds_position(output.reduction)) {
      strip.row_step = scalar<Index>(output.slot);
      strip.col_step = scalar<Index>(output.slot + 1);
      strip.first = (problem_.row_origin + row_) * strip.row_step +
                    (problem_.col_origin + col_) * strip.col_step;
    }
    switch (output.sink) {
      case Sink::store: store(step, values_[output.value], destination(step, index)); break;
      case Sink::whole: loops.add_whole(states(index), strip); break;
      case Sink::per_col: loops.add_per_col(states(index), strip); break;
      case Sink::per_row:
        loops.start(states(index), rows_);
        loops.add_per_row(states(index), strip);
        deliver(index, Index{col_chunk_} * problem_.rows + row_, rows_);
        break;
      case Sink::best: throw std::logic_error{"only a GPU's tiles keep the best cells"};
    }
  }

  /// Where an output stores the current strip.
  [[nodiscard]] std::byte* destination(const Instruction& step, std::size_t output) const {
    return chunks_.destination(launch_, output) +
           (row_ * chunks_.output_stride(step.wide) + col_) * size_of(step.type);
  }

  void store(const Instruction& step, const std::byte* cells, std::byte* to) const {
    if (cells == to) return;
    const Index cols = width(step);
    copy_cells(step.type, to, chunks_.output_stride(step.wide), cells, {0, cols, 1}, rows_, cols);
  }

  void deliver(std::size_t index, Index first, Index count) {
    const Output& output = program_.outputs[index];
    linked_.closings[index].loops.deliver(chunks_.destination(launch_, index), first, states(index),
                                          count, (chunks_.finished_by_chunks() >> index & 1U) != 0,
                                          divisor(output.reduction, output.slot));
  }

  const LinkedProgram& linked_;
  const Program& program_;
  const device::Launch& launch_;
  const ChunkedProblem& chunks_;
  const RegionProblem& problem_;
  int chunk_, row_chunk_, col_chunk_;
  Index row_, end_row_, col_, cols_, rows_;  // The current strip.
  std::size_t value_bytes_, states_bytes_;
  Aligned<std::byte> memory_;
  std::vector<const std::byte*> values_;
  std::array<std::optional<Band>, Program::max_inputs> bands_;  ///< By input.
  std::optional<BandProduct> product_;
};

class StripKernel final : public CpuKernel<> {
 public:
  explicit StripKernel(const Program& program) : linked_(program), name_(program.describe()) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] const Program& program() const { return linked_.program; }

 private:
  [[nodiscard]] std::size_t steps(const device::Launch& launch) const override {
    const RegionProblem& problem = launch.arguments_as<ChunkedProblem>().problem();
    return problem.rows * (linked_.steps_per_row + problem.cols * (linked_.steps_per_cell +
                                                                   problem.inner / std::size_t{4}));
  }

  void run(const device::Launch& launch) const override {
    const auto& chunks = launch.arguments_as<ChunkedProblem>();
    for_each_index(Index{chunks.row_chunks()} * chunks.col_chunks(), [&](std::size_t chunk) {
      ChunkRun(linked_, launch, static_cast<int>(chunk)).run();
    });
    for (std::size_t i = 0; i < program().outputs.size(); ++i) {
      if (!chunks.needs_merge(i)) continue;
      const ChunkMerge merge = chunks.merge(program(), launch, i);
      const std::size_t part_bytes = merge.problem.cells * linked_.closings[i].loops.state_bytes;
      std::vector<const std::byte*> parts(merge.count);
      for (int part = 0; part < merge.count; ++part) parts[part] = merge.parts + part * part_bytes;
      merge_in_turn(merge.problem, parts, merge.to);
    }
  }

  LinkedProgram linked_;
  std::string name_;
};

class StripRegion final : public Region {
 public:
  explicit StripRegion(const Program& program) : kernel_(std::make_shared<StripKernel>(program)) {}

  device::Call call(RegionProblem problem) override {
    // Each chunk packs its columns of a product's operand, which many rows must then repay.
    const bool is_narrowed = kernel_->program().is_tiled && !kernel_->program().reduces_rows();
    const int cols = std::min<int>(problem.cols, is_narrowed ? 256 : Program::max_row_width);
    const int rows = chunk_cells / cols / strip_rows(cols) * strip_rows(cols);
    ChunkedProblem chunks(kernel_->program(), std::move(problem),
                          kernel_->program().is_tiled ? std::max(rows, 384) : rows, cols);
    const std::size_t scratch_bytes = chunks.scratch_bytes();
    return make_call(kernel_, std::move(chunks), scratch_bytes);
  }

 private:
  std::shared_ptr<StripKernel> kernel_;
};

}  // namespace

std::unique_ptr<Region> make_strip_region(const Program& program) {
  return std::make_unique<StripRegion>(program);
}

}  // namespace spillway::kernels::cpu
