// Requests go to the lines, and the lines come back the same way. Each list of indices is sorted
// into a bucket for each band of the source. A band joins its buckets, picks their lines where it
// lives, and splits those by list. Each list then joins its lines and undoes its sort.
//
// With very many bands, a bucket is for a group of them, and is sorted again at the next level.
// Groups are runs of neighbours, so the later levels mostly stay on one device.
#include "runtime/ops/array/routing.hpp"

#include <algorithm>
#include <bit>

#include "kernels/array/problems.hpp"
#include "runtime/ops/array/capacity.hpp"

namespace spillway::runtime::array {
namespace {

/// What blocks of 32-bit names are copied as.
constexpr ElementType short_name = ElementType::float32;

/// The cuts of both.
Cuts common_cuts(const Cuts& a, const Cuts& b) {
  std::vector<Index> lengths;
  for (Index at = 0; at < a.extent(); at += lengths.back()) {
    lengths.push_back(std::min(a[a.find(at)].end, b[b.find(at)].end) - at);
  }
  return Cuts::of_lengths(std::move(lengths));
}

/// A block for each stretch of a block's rows.
Blocks split_rows(Step& step, ElementType type, BlockPtr block, std::vector<Index> heights,
                  Index width) {
  if (heights.size() == 1) return {std::move(block)};
  Blocks parts;
  for (Index& cells : heights) parts.push_back(step.make_block(type, cells *= width));
  step.add(step.kernels().call(type, kernels::array::SplitCells{std::move(heights)}),
           {std::move(block)}, parts)
      .follows_first_input = true;
  return parts;
}

class Routing {
 public:
  Routing(Builder& builder, bool takes_rows)
      : builder_(&builder),
        source_(builder.input(0)),
        bands_(source_.layout().rows),
        takes_rows_(takes_rows),
        parts_(choose_parts()),
        fan_out_(most_buckets(builder.engine())) {}

  Blocks run() {
    levels_.push_back({ceil_power(bands_.count()), ElementType::int64, {}});
    for (Index i = 0; i < parts_.rows.count(); ++i) {
      levels_[0].lists.emplace_back().count = parts_.rows[i].size();
    }
    while (levels_.back().width > 1) levels_.push_back(sort_last_level());
    pick_lines();
    for (levels_.pop_back(); levels_.size() > 1; levels_.pop_back()) pass_lines_back();
    return make_result();
  }

 private:
  /// One of the buckets of a list in the level before.
  struct Origin {
    Index list, bucket;
  };

  /// Names of lines, counted from the start of a group of bands.
  struct List {
    Index group = 0;
    Index band = 0;  ///< One of the group's, on whose device it lives.
    Index count = 0;

    // What it is joined from, unless it is in the first level.
    std::vector<Origin> origins;
    std::vector<Index> origin_sizes;
    Blocks names;

    // What it is sorted into, unless it is in the last. Empty buckets are left out.
    BlockPtr places;
    std::vector<Index> bucket_sizes;
    std::vector<Blocks> lines;  ///< By panel and bucket.
  };

  struct Level {
    Index width;  ///< The bands in each group.
    ElementType name_type;
    std::vector<List> lists;  ///< In the order of their groups.
  };

  /// Lists of indices by panels of columns. Each part lies within one block of the result, and its
  /// columns within one of the source.
  [[nodiscard]] Layout choose_parts() const {
    const Layout lines = turned(builder_->layout());
    const Index step = std::min(lines.rows.step(), most_run_cells(builder_->engine(), true));
    return {{lines.rows.extent(), step, lines.rows.phase()},
            common_cuts(source_.layout().cols, lines.cols)};
  }

  /// For a list of the last level so far.
  [[nodiscard]] Step step_for(Index list, const Step& step) const {
    const std::vector<List>& lists = levels_.back().lists;
    return levels_.size() == 1 ? step.at_band(list, std::ssize(lists))
                               : step.at_band(lists[list].band, bands_.count());
  }

  /// Returns the level that its buckets make.
  Level sort_last_level() {
    Level& level = levels_.back();
    const Index width = std::max<Index>(level.width / fan_out_, 1);
    kernels::array::BucketNames shared;
    shared.has_short_names = level.name_type == short_name;
    shared.first_name = levels_.size() == 1 ? -bands_.phase() : 0;
    shared.low_bits = std::countr_zero<std::uint64_t>(width * bands_.step());
    shared.bucket_count = level.width / width;
    Level next{width, shared.gives_short_names() ? short_name : ElementType::int64, {}};
    std::vector<std::vector<List>> by_group(device::ceil_div(bands_.count(), width));

    // Names are split in waves, while they are still on their devices.
    const Dealing order(std::ssize(level.lists), builder_->engine().site_count());
    in_waves(builder_->engine(), order.count(), [&](Span wave) {
      Blocks names(wave.size());
      Blocks ends(wave.size());
      builder_->sweep(wave, order.count(), [&](Index turn, Step& step) {
        std::tie(names[turn - wave.begin], ends[turn - wave.begin]) =
            sort_list(order.index_at(turn), shared, next.name_type, step);
      });
      std::vector<std::vector<Index>> found(wave.size());
      if (Builder::can_wait()) found = builder_->read_numbers(ends);
      std::vector<std::vector<Index>> groups(wave.size());
      std::vector<Blocks> buckets(wave.size());
      builder_->sweep(wave, order.count(), [&](Index turn, Step& step) {
        const Index i = turn - wave.begin;
        List& list = level.lists[order.index_at(turn)];
        const Span own = Span{0, shared.bucket_count}
                             .shifted(list.group * shared.bucket_count)
                             .overlap({0, std::ssize(by_group)});
        groups[i] = note_buckets(list, own, found[i]);
        Step at_list = step_for(order.index_at(turn), step);
        buckets[i] = split_rows(at_list, next.name_type, std::move(names[i]), list.bucket_sizes, 1);
      });
      for (Index i = 0; i < wave.size(); ++i) {
        for (Index bucket = 0; bucket < std::ssize(groups[i]); ++bucket) {
          add_bucket(by_group[groups[i][bucket]], {order.index_at(wave.begin + i), bucket},
                     std::move(buckets[i][bucket]));
        }
      }
    });
    for (Index group = 0; group < std::ssize(by_group); ++group) {
      const Span own = Cuts(bands_.count(), width)[group];
      for (Index i = 0; i < std::ssize(by_group[group]); ++i) {
        List& list = next.lists.emplace_back(std::move(by_group[group][i]));
        list.group = group;
        list.band = own.begin + i * own.size() / std::ssize(by_group[group]);
      }
    }
    return next;
  }

  /// Returns its names in the order of their buckets, and where those end.
  std::pair<BlockPtr, BlockPtr> sort_list(Index index, kernels::array::BucketNames problem,
                                          ElementType sorted_type, Step& shard) {
    List& list = levels_.back().lists[index];
    Step step = step_for(index, shard);
    Tile names{nullptr, {0, 1, 0}};
    if (levels_.size() == 1) {
      names = builder_->input(1).tile({parts_.rows[index], {0, 1}}, step);
      const Step::Part part{&names, list.count, 1, ElementType::int64};
      if (step.has_other_sites()) step.cut_halos({&part, 1});
    } else {
      names.block =
          join_rows(step, levels_.back().name_type, std::move(list.names), list.origin_sizes, 1);
    }
    problem.count = list.count;
    problem.names = names.strides;
    BlockPtr sorted = step.make_block(sorted_type, list.count);
    BlockPtr ends = step.make_block(ElementType::int64, problem.bucket_count);
    list.places = step.make_block(short_name, list.count);
    step.add(step.kernels().call(ElementType::int64, problem), {std::move(names.block)},
             {sorted, list.places, ends});
    return {std::move(sorted), std::move(ends)};
  }

  /// Returns the groups whose buckets have names. A plan that is only explained has no `ends`, and
  /// spreads them evenly.
  std::vector<Index> note_buckets(List& list, Span groups, const std::vector<Index>& ends) const {
    std::vector<Index> named;
    for (Index i = 0, begin = 0; i < groups.size(); ++i) {
      const Index end = ends.empty() ? list.count * (i + 1) / groups.size() : ends[i];
      if (end == begin) continue;
      named.push_back(groups.begin + i);
      list.bucket_sizes.push_back(end - std::exchange(begin, end));
    }
    list.lines.assign(parts_.cols.count(), Blocks(named.size()));
    return named;
  }

  /// Adds a bucket of the last level to the lists of its group.
  void add_bucket(std::vector<List>& lists, Origin origin, BlockPtr names) const {
    const Index size = levels_.back().lists[origin.list].bucket_sizes[origin.bucket];
    if (lists.empty() || lists.back().count + size > parts_.rows.longest() ||
        std::ssize(lists.back().origins) == fan_out_) {
      lists.emplace_back();
    }
    List& list = lists.back();
    list.count += size;
    list.origins.push_back(origin);
    list.origin_sizes.push_back(size);
    list.names.push_back(std::move(names));
  }

  void pick_lines() {
    const Layout& layout = source_.layout();
    const Level& level = levels_.back();
    builder_->sweep(layout.block_count(), [&](Index block, Step& step) {
      const Rect rect = layout.block(block);
      const Index band = bands_.find(rect.rows.begin);
      for (const List& list : std::ranges::equal_range(level.lists, band, {}, &List::group)) {
        Step at_band = step.at_band(band, bands_.count());
        const BlockPtr names =
            join_rows(at_band, level.name_type, list.names, list.origin_sizes, 1);
        for (Index panel = parts_.cols.find(rect.cols.begin);
             panel <= parts_.cols.find(rect.cols.end - 1); ++panel) {
          const Index width = parts_.cols[panel].size();
          Tile tile = source_.tile({rect.rows, parts_.cols[panel]}, step);
          const kernels::array::PickLines problem{list.count,
                                                  {0, 1, 0},
                                                  band == 0 ? bands_.phase() : 0,
                                                  {rect.rows.size(), width, tile.strides},
                                                  {0, width, 1},
                                                  level.name_type == short_name};
          BlockPtr lines = step.make_block(source_.type(), list.count * width);
          step.add(step.kernels().call(source_.type(), problem), {names, std::move(tile.block)},
                   {lines});
          hand_back(list, panel, std::move(lines), step);
        }
      }
    });
  }

  /// Gives the lines of a list in the last level to the lists that asked for them.
  void hand_back(const List& list, Index panel, BlockPtr lines, Step& step) {
    Blocks parts = split_rows(step, source_.type(), std::move(lines), list.origin_sizes,
                              parts_.cols[panel].size());
    std::vector<List>& askers = levels_[levels_.size() - 2].lists;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      askers[list.origins[i].list].lines[panel][list.origins[i].bucket] = std::move(parts[i]);
    }
  }

  /// Writes a list's lines in the order of its names, into a block of `cells`.
  void unsort(List& list, Index panel, BlockPtr& block, Index cells, const kernels::Strides& to,
              Step& step) const {
    const ElementType type = source_.type();
    const Index width = parts_.cols[panel].size();
    BlockPtr lines = join_rows(step, type, std::move(list.lines[panel]), list.bucket_sizes, width);
    const kernels::array::PickLines problem{
        list.count, {0, 1, 0}, 0, {list.count, width, {0, width, 1}}, to, true};
    step.add_into(block, type, cells, step.kernels().call(type, problem),
                  {list.places, std::move(lines)});
  }

  void pass_lines_back() {
    std::vector<List>& lists = levels_.back().lists;
    const Index panels = parts_.cols.count();
    builder_->sweep(std::ssize(lists) * panels, [&](Index i, Step& shard) {
      Step step = step_for(i / panels, shard);
      List& list = lists[i / panels];
      const Index width = parts_.cols[i % panels].size();
      BlockPtr lines;
      unsort(list, i % panels, lines, list.count * width, {0, width, 1}, step);
      hand_back(list, i % panels, std::move(lines), step);
    });
  }

  Blocks make_result() {
    const Index panels = parts_.cols.count();
    return builder_->make_result([&](const Rect& rect, Step& step) {
      step.stay();
      BlockPtr block;
      parts_.for_each_part(turned(rect), [&](Index i, const Rect& part) {
        const Tile to = turned(Tile::of(nullptr, rect, turned(part)));
        unsort(levels_[0].lists[i / panels], i % panels, block, rect.cells(), to.strides, step);
      });
      return block;
    });
  }

  template <class Shape>
  [[nodiscard]] Shape turned(const Shape& shape) const {
    return takes_rows_ ? shape : shape.transposed();
  }

  Builder* builder_;
  Input source_;
  Cuts bands_;
  bool takes_rows_;
  Layout parts_;
  Index fan_out_;
  std::vector<Level> levels_;
};

}  // namespace

BlockPtr join_rows(Step& step, ElementType type, Blocks parts, const std::vector<Index>& heights,
                   Index width) {
  std::vector<Piece> pieces;
  Index end = 0;
  for (const Index height : heights) {
    const Rect rect{{end, end + height}, {0, width}};
    pieces.push_back({Tile::of(std::move(parts[pieces.size()]), rect, rect), rect});
    end += height;
  }
  return step.gather(type, {{0, end}, {0, width}}, std::move(pieces));
}

Blocks route_lines(Builder& builder, bool takes_rows) { return Routing(builder, takes_rows).run(); }

}  // namespace spillway::runtime::array
