#include "runtime/lowering/kernel_reads.hpp"

#include <algorithm>
#include <array>

namespace spillway::runtime {

KernelReads::KernelReads(const Binding& binding, const BoundKernel& kernel, const Rect& rect,
                         Step& step, bool by_tiles)
    : binding_(&binding), kernel_(&kernel), rect_(rect), by_tiles_(by_tiles) {
  const std::vector<Fusion::Load>& loads = kernel.fusion().loads;
  const std::uint64_t quartered = choose_quartered();
  reads_.reserve(loads.size() * (quartered != 0 ? 4 : 1));
  reads_.resize(loads.size());
  for (std::size_t i = 0; i < loads.size(); ++i) {
    const auto read = [&](const Rect& cells) {
      Read& slot = reads_[i].tile.block ? reads_.emplace_back() : reads_[i];
      slot = {i, binding.pull(loads[i].edge, cells, step), cells};
    };
    const Rect cells = kernel.rect_of(i, rect);
    if ((quartered >> i & 1U) == 0) {
      read(cells);
    } else {
      source_of(i).layout.for_each_part(cells,
                                        [&](Index /*block*/, const Rect& part) { read(part); });
    }
  }
  if (step.has_other_sites() && (quartered != 0 || is_sliver())) cut_halos(step);
}

const Term& KernelReads::source_of(std::size_t load) const {
  return binding_->term(kernel_->fusion().loads[load].edge.term);
}

bool KernelReads::lies_in_quarters(std::size_t load, const Rect& cells) const {
  const Layout& layout = source_of(load).layout;
  const auto seams = [](const Cuts& cuts, Span span) {
    return cuts.find(span.end - 1) - cuts.find(span.begin);
  };
  return is_own(cells) && kernel_->views[load].follows(View::Follows::rows) &&
         std::max(seams(layout.rows, cells.rows), seams(layout.cols, cells.cols)) == 1;
}

std::uint64_t KernelReads::choose_quartered() const {
  const Fusion& fusion = kernel_->fusion();
  if (by_tiles_ || fusion.inner > 0) return 0;
  std::uint64_t quartered = 0;
  for (std::size_t i = 0; i < fusion.loads.size(); ++i) {
    if (lies_in_quarters(i, kernel_->rect_of(i, rect_))) quartered |= std::uint64_t{1} << i;
  }
  if (quartered == 0) return 0;
  // A task must fit any device, so it reads no more blocks than a kernel can have inputs.
  std::array<std::pair<TermId, Index>, 4 * kernels::Program::max_inputs> blocks;
  auto* end = blocks.data();
  std::size_t others = 0;
  for (std::size_t i = 0; i < fusion.loads.size(); ++i) {
    if ((quartered >> i & 1U) == 0) {
      ++others;
      continue;
    }
    source_of(i).layout.for_each_part(kernel_->rect_of(i, rect_), [&](Index block, const Rect&) {
      const std::pair named(fusion.loads[i].edge.term, block);
      if (std::find(blocks.data(), end, named) == end) *end++ = named;
    });
  }
  return others + (end - blocks.data()) <= kernels::Program::max_inputs ? quartered : 0;
}

/// A sliver at the edge of a block may read from both sides of it.
bool KernelReads::is_sliver() const {
  const Fusion& fusion = kernel_->fusion();
  const Layout& domain = kernel_->domain;
  return 4 * rect_.cells() <= domain.rows.longest() * domain.cols.longest() && fusion.inner == 0 &&
         !fusion.program.reduces();
}

void KernelReads::cut_halos(Step& step) {
  std::vector<Step::Part> parts;
  parts.reserve(reads_.size());
  for (auto& [load, tile, cells] : reads_) {
    if (!is_own(kernel_->rect_of(load, rect_))) continue;
    parts.push_back({&tile, cells.rows.size(), cells.cols.size(), source_of(load).type});
  }
  if (!parts.empty()) step.cut_halos(parts);
}

void KernelReads::describe(kernels::RegionProblem& problem) const {
  const std::vector<Fusion::Load>& loads = kernel_->fusion().loads;
  const bool has_seams = reads_.size() > loads.size();
  problem.inputs.reserve(loads.size());
  if (has_seams) problem.quarters.reserve(loads.size());
  for (std::size_t i = 0; i < reads_.size(); ++i) {
    const auto& [load, tile, cells] = reads_[i];
    const View& view = kernel_->views[load];
    const bool is_cells = loads[load].role == Fusion::Load::Role::cells;
    kernels::Quarters::Part part{i, is_cells ? view.along_domain(tile.strides) : tile.strides};
    if (i < loads.size()) {
      problem.inputs.push_back(part.strides);
      if (has_seams)
        problem.quarters.push_back({problem.rows, problem.cols, {part, part, part, part}});
      continue;
    }
    const Rect readers = view.readers_of(cells, rect_).within(rect_);
    const auto row = static_cast<int>(readers.rows.begin);
    const auto col = static_cast<int>(readers.cols.begin);
    kernels::Quarters& quarters = problem.quarters[load];
    if (row > 0) quarters.row = row;
    if (col > 0) quarters.col = col;
    part.strides.offset -= row * part.strides.row + col * part.strides.col;
    quarters.parts.at(quarters.index_at(row, col)) = part;
  }
}

std::uint64_t KernelReads::blocks_of(std::uint64_t loads) const {
  std::uint64_t blocks = 0;
  for (std::size_t i = 0; i < reads_.size(); ++i) blocks |= (loads >> reads_[i].load & 1U) << i;
  return blocks;
}

Blocks KernelReads::take_blocks() {
  Blocks blocks;
  blocks.reserve(reads_.size() + 1);  // An update adds one.
  for (Read& read : reads_) blocks.push_back(std::move(read.tile.block));
  return blocks;
}

}  // namespace spillway::runtime
