#include "runtime/loops/overlaps.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <queue>
#include <tuple>

namespace spillway::runtime {
namespace {

/// A rectangle's place, counted from 1. A higher layer hides a lower one.
using Layer = std::size_t;
constexpr Layer no_layer = 0;

struct SweepEvent {
  Index row;
  bool ends;
  Layer layer;

  /// Within a row, rectangles begin from the highest down and then end from the lowest up, so that
  /// none is uncovered only to be hidden again.
  [[nodiscard]] auto order() const { return std::tuple(row, ends, ends ? layer : ~layer); }
};

struct LayerRun {
  Span cols;
  Layer layer;
};

/// The layers that the current row crosses, in a segment tree over the columns.
class LayerTree {
 public:
  LayerTree(std::vector<Index> cuts, std::size_t layers)
      : cuts_(std::move(cuts)), has_ended_(layers + 1) {
    std::ranges::sort(cuts_);
    cuts_.erase(std::unique(cuts_.begin(), cuts_.end()), cuts_.end());
    segments_.resize(2 * std::bit_ceil(cuts_.size() - 1));
  }

  /// Adds or removes a layer. Returns the columns where another one shows than before.
  std::vector<LayerRun> change(Span cols, Layer layer, bool ends) {
    const Branch root{1, 0, cuts_.size() - 1};
    has_ended_[layer] = ends;
    update(root, {cols, layer});
    std::vector<LayerRun> runs;
    find_runs(root, {cols, layer}, no_layer, runs);
    return runs;
  }

 private:
  struct Segment {
    std::priority_queue<Layer> layers;  ///< Those that span it, and not its parent.
    /// The extremes of what shows in its columns, apart from the layers of its ancestors.
    Layer lowest = no_layer, highest = no_layer;

    [[nodiscard]] Layer top() const { return layers.empty() ? no_layer : layers.top(); }
  };

  /// A segment, and the cuts at its ends.
  struct Branch {
    std::size_t index, first, last;

    [[nodiscard]] Branch left() const { return {2 * index, first, (first + last) / 2}; }
    [[nodiscard]] Branch right() const { return {2 * index + 1, (first + last) / 2, last}; }
  };

  [[nodiscard]] Span cols_of(Branch branch) const {
    return {cuts_[branch.first], cuts_[branch.last]};
  }

  void update(Branch branch, const LayerRun& changed) {
    const Span shared = cols_of(branch).overlap(changed.cols);
    if (shared.size() <= 0) return;
    Segment& segment = segments_[branch.index];
    if (shared != cols_of(branch)) {
      update(branch.left(), changed);
      update(branch.right(), changed);
    } else if (!has_ended_[changed.layer]) {
      segment.layers.push(changed.layer);
    }
    while (has_ended_[segment.top()]) segment.layers.pop();
    segment.lowest = segment.highest = segment.top();
    if (branch.last - branch.first == 1) return;
    const Segment& left = segments_[branch.left().index];
    const Segment& right = segments_[branch.right().index];
    segment.lowest = std::max(segment.lowest, std::min(left.lowest, right.lowest));
    segment.highest = std::max({segment.highest, left.highest, right.highest});
  }

  /// Appends what shows in those of the changed columns where no higher layer does.
  void find_runs(Branch branch, const LayerRun& changed, Layer inherited,
                 std::vector<LayerRun>& runs) const {
    const Segment& segment = segments_[branch.index];
    const Span shared = cols_of(branch).overlap(changed.cols);
    const Layer lowest = std::max(inherited, segment.lowest);
    if (shared.size() <= 0 || lowest > changed.layer) return;
    if (lowest < segment.highest) {
      find_runs(branch.left(), changed, std::max(inherited, segment.top()), runs);
      find_runs(branch.right(), changed, std::max(inherited, segment.top()), runs);
    } else if (!runs.empty() && runs.back().layer == lowest &&
               runs.back().cols.end == shared.begin) {
      runs.back().cols.end = shared.end;
    } else {
      runs.push_back({shared, lowest});
    }
  }

  std::vector<Index> cuts_;
  std::vector<bool> has_ended_;
  std::vector<Segment> segments_;
};

/// The parts that reach down to the current row, and those that have ended above it.
class GrowingParts {
 public:
  /// Ends whatever has shown in the run's columns until this row.
  void start(const LayerRun& run, Index row) {
    split_at(run.cols.begin);
    split_at(run.cols.end);
    auto met = growing_.upper_bound(run.cols.begin);
    for (; met != growing_.end() && met->first <= run.cols.end; met = growing_.erase(met)) {
      met->second.rect.rows.end = row;
      if (!met->second.rect.empty()) finish(met->second);
    }
    if (run.layer == no_layer) return;
    growing_.emplace_hint(met, run.cols.end, VisiblePart{{{row, row}, run.cols}, run.layer - 1});
  }

  [[nodiscard]] std::vector<VisiblePart> finished() && { return std::move(finished_); }

 private:
  /// A part that ends over several others does so in pieces, from left to right.
  void finish(const VisiblePart& part) {
    if (!finished_.empty() && finished_.back().source == part.source) {
      Rect& last = finished_.back().rect;
      if (last.rows == part.rect.rows && last.cols.end == part.rect.cols.begin) {
        last.cols.end = part.rect.cols.end;
        return;
      }
    }
    finished_.push_back(part);
  }

  void split_at(Index col) {
    const auto met = growing_.upper_bound(col);
    if (met == growing_.end() || met->second.rect.cols.begin >= col) return;
    VisiblePart left = met->second;
    left.rect.cols.end = met->second.rect.cols.begin = col;
    growing_.emplace_hint(met, col, left);
  }

  std::map<Index, VisiblePart> growing_;  ///< By where their columns end.
  std::vector<VisiblePart> finished_;
};

}  // namespace

std::optional<std::pair<std::size_t, std::size_t>> find_overlap(const std::vector<Rect>& rects) {
  std::vector<std::size_t> from_top(rects.size());
  std::iota(from_top.begin(), from_top.end(), 0);
  std::ranges::sort(from_top, {}, [&](std::size_t i) { return std::pair(rects[i].rows.begin, i); });
  // The latest rectangle in each run of columns, by where that ends. One that is replaced has ended
  // above its successor, and so above every later one.
  std::map<Index, std::size_t> latest;
  for (const std::size_t i : from_top) {
    const Rect& rect = rects[i];
    auto met = latest.upper_bound(rect.cols.begin);
    for (; met != latest.end() && rects[met->second].cols.begin < rect.cols.end;
         met = latest.erase(met)) {
      if (rects[met->second].rows.end > rect.rows.begin) return std::minmax(met->second, i);
    }
    latest.emplace_hint(met, rect.cols.end, i);
  }
  return std::nullopt;
}

// A line sweeps down the rows, as in Bern's hidden surface removal for rectangles.
std::vector<VisiblePart> visible_parts(const std::vector<Rect>& rects) {
  std::vector<Index> cuts;
  std::vector<SweepEvent> events;
  for (std::size_t i = 0; i < rects.size(); ++i) {
    if (rects[i].empty()) continue;
    cuts.insert(cuts.end(), {rects[i].cols.begin, rects[i].cols.end});
    events.push_back({rects[i].rows.begin, false, i + 1});
    events.push_back({rects[i].rows.end, true, i + 1});
  }
  if (events.empty()) return {};
  std::ranges::sort(events, {}, &SweepEvent::order);

  LayerTree tree(std::move(cuts), rects.size());
  GrowingParts parts;
  for (const SweepEvent& event : events) {
    const Span cols = rects[event.layer - 1].cols;
    for (const LayerRun& run : tree.change(cols, event.layer, event.ends)) {
      parts.start(run, event.row);
    }
  }
  return std::move(parts).finished();
}

}  // namespace spillway::runtime
