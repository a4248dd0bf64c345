#include "runtime/ops/array/merging.hpp"

#include <map>

namespace spillway::runtime::array {

Merging::Merging(ElementType type, bool has_positions, const Layout& given, const Cuts& result,
                 Index capacity)
    : type_(type),
      has_positions_(has_positions),
      given_(given),
      result_(result),
      plan_(given.cols, result, capacity),
      uses_(plan_.runs().size()) {
  Index place = 0;
  for (const MergePlan::Run& run : plan_.runs()) {
    first_places_.push_back(place);
    for (const auto& [source, cells] : run.parts) uses_[source].push_back({cells, place++});
  }
  parts_.assign(given.rows.count(), Blocks(place));
}

void Merging::add(const Rect& rect, SortedLines run, Step& step) {
  split(given_.rows.find(rect.rows.begin), given_.cols.find(rect.cols.begin), std::move(run), step);
}

void Merging::merge_inner_runs(Builder& builder) {
  std::map<int, std::vector<Index>> by_stage;
  for (Index run = given_.cols.count(); run < first_result(); ++run) {
    by_stage[plan_.runs()[run].stage].push_back(run);
  }
  const Index bands = given_.rows.count();
  for (const auto& stage : by_stage) {
    builder.sweep(std::ssize(stage.second) * bands, [&](Index i, Step& step) {
      const Index run = stage.second[i / bands];
      split(i % bands, run, merge(i % bands, run, step), step);
    });
  }
}

SortedLines Merging::finish(const Rect& rect, Step& step) {
  return merge(given_.rows.find(rect.rows.begin), first_result() + result_.find(rect.cols.begin),
               step);
}

kernels::array::Packing Merging::packing_of(Index band) const {
  const Index position_bytes = given_.cols.extent() <= Index{1} << 32U ? 4 : 8;
  return {given_.rows[band].size(), has_positions_ ? position_bytes : 0};
}

void Merging::split(Index band, Index run, SortedLines lines, Step& step) {
  constexpr ElementType word = ElementType::float32;
  kernels::array::SplitLines problem{packing_of(band), lines.length, {}};
  Blocks outputs;
  for (const auto& [cells, place] : uses_[run]) {
    const Index size_bytes = problem.packing.size_bytes(cells.length, size_of(type_));
    problem.parts.push_back(cells);
    outputs.push_back(parts_[band][place] = step.make_block(word, size_bytes / size_of(word)));
  }
  step.add(step.kernels().call(type_, std::move(problem)), std::move(lines.columns), outputs)
      .follows_first_input = true;
}

SortedLines Merging::merge(Index band, Index run, Step& step) {
  const MergePlan::Run& planned = plan_.runs()[run];
  kernels::array::MergeLines problem{packing_of(band), {}, planned.are_in_order};
  Blocks inputs;
  for (const MergePlan::Part& part : planned.parts) {
    problem.lengths.push_back(part.cells.length);
    inputs.push_back(std::move(parts_[band][first_places_[run] + inputs.size()]));
  }
  SortedLines merged{Blocks(has_positions_ ? 2 : 1), planned.length, planned.kept};
  for (BlockPtr& column : merged.columns) {
    column = step.make_block(ElementType::int64, problem.packing.lines * planned.length);
  }
  step.stay();
  step.add(step.kernels().call(type_, std::move(problem)), std::move(inputs), merged.columns);
  return merged;
}

}  // namespace spillway::runtime::array
