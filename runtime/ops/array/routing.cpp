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
#include "runtime/lowering/relay.hpp"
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
        fan_out_(most_buckets(builder.engine())),
        relay_(builder, {{0, bands_}, {1, parts_.rows, true}}, parts_.cols.count() == 1) {}

  BlockTable run() {
    levels_.push_back({ceil_power(bands_.count()), ElementType::int64, {}});
    for (Index i = 0; i < parts_.rows.count(); ++i) {
      levels_[0].lists.push_back(
          {.site = relay_.site_of(i, parts_.rows.count()), .count = parts_.rows[i].size()});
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
    Relay::Site site{};  ///< After the first level, that of one of the group's bands.
    Index count = 0;

    // What it is joined from, unless it is in the first level.
    std::vector<Origin> origins{};
    std::vector<Index> origin_sizes{};
    Blocks names{};

    // What it is sorted into, unless it is in the last. Empty buckets are left out.
    BlockPtr places{};
    std::vector<Index> bucket_sizes{};
    std::vector<Relay::Site> bucket_sites{};  ///< Of the lists that they join.
    std::vector<Blocks> lines{};              ///< By panel and bucket.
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

  // What a list of the last level so far needs of others, on the way out and on the way back.

  void take_names(List& list, const Relay::Take& take) const {
    for (std::size_t i = 0; i < list.origins.size(); ++i) {
      take(list.names[i], list.origin_sizes[i] * size_of(levels_.back().name_type),
           levels_[levels_.size() - 2].lists[list.origins[i].list].site);
    }
  }
  void take_lines(List& list, const Relay::Take& take) const {
    const std::size_t line_bytes = parts_.cols.extent() * size_of(source_.type());
    for (std::size_t i = 0; i < list.bucket_sizes.size(); ++i) {
      take(list.lines[0][i], list.bucket_sizes[i] * line_bytes, list.bucket_sites[i]);
    }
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
    const auto list_at = [&](Index turn) -> List& { return level.lists[order.index_at(turn)]; };
    const auto site_of = [&](Index turn) { return list_at(turn).site; };
    const auto needs = [&](Index turn, const Relay::Take& take) {
      take_names(list_at(turn), take);
    };
    in_waves(builder_->engine(), order.count(), [&](Span wave) {
      Blocks names(wave.size());
      Blocks ends(wave.size());
      relay_.sweep(wave, order.count(), site_of, needs, [&](Index turn, Step& step) {
        std::tie(names[turn - wave.begin], ends[turn - wave.begin]) =
            sort_list(order.index_at(turn), shared, next.name_type, step);
      });
      std::vector<std::vector<Index>> found(wave.size());
      if (Builder::can_wait()) {
        found = relay_.read_numbers(
            ends, [&](Index /*i*/) { return shared.bucket_count; },
            [&](Index i) { return site_of(wave.begin + i); });
      }
      std::vector<std::vector<Index>> groups(wave.size());
      std::vector<Blocks> buckets(wave.size());
      for (Index i = 0; i < wave.size(); ++i) {
        List& list = list_at(wave.begin + i);
        const Span own = Span{0, shared.bucket_count}
                             .shifted(list.group * shared.bucket_count)
                             .overlap({0, std::ssize(by_group)});
        groups[i] = note_buckets(list, own, found[i]);
        buckets[i].resize(groups[i].size());
      }
      relay_.sweep(wave, order.count(), site_of, nullptr, [&](Index turn, Step& step) {
        const Index i = turn - wave.begin;
        Step at_list = step.at_site(site_of(turn));
        buckets[i] =
            split_rows(at_list, next.name_type, std::move(names[i]), list_at(turn).bucket_sizes, 1);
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
        list.site = relay_.site_of(own.begin + i * own.size() / std::ssize(by_group[group]),
                                   bands_.count());
        for (const auto [asker, bucket] : list.origins)
          level.lists[asker].bucket_sites[bucket] = list.site;
      }
    }
    return next;
  }

  /// Returns its names in the order of their buckets, and where those end.
  std::pair<BlockPtr, BlockPtr> sort_list(Index index, kernels::array::BucketNames problem,
                                          ElementType sorted_type, Step& shard) {
    List& list = levels_.back().lists[index];
    Step step = shard.at_site(list.site);
    Tile names{nullptr, {0, 1, 0}};
    if (levels_.size() == 1) {
      names = relay_.tile(1, {parts_.rows[index], {0, 1}}, step);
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
    list.bucket_sites.resize(named.size());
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
    Level& level = levels_.back();
    const auto site_of = [&](Index band) { return relay_.site_of(band, bands_.count()); };
    const auto needs = [&](Index band, const Relay::Take& take) {
      for (List& list : std::ranges::equal_range(level.lists, band, {}, &List::group)) {
        take_names(list, take);
      }
    };
    relay_.sweep(layout.block_count(), site_of, needs, [&](Index block, Step& step) {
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
    const auto site_of = [&](Index i) { return lists[i].site; };
    const auto needs = [&](Index i, const Relay::Take& take) { take_lines(lists[i], take); };
    relay_.sweep(std::ssize(lists) * panels, site_of, needs, [&](Index i, Step& shard) {
      List& list = lists[i / panels];
      Step step = shard.at_site(list.site);
      const Index width = parts_.cols[i % panels].size();
      BlockPtr lines;
      unsort(list, i % panels, lines, list.count * width, {0, width, 1}, step);
      hand_back(list, i % panels, std::move(lines), step);
    });
  }

  BlockTable make_result() {
    const Index panels = parts_.cols.count();
    const auto needs = [&](Index index, const Relay::Take& take) {
      parts_.for_each_part(turned(builder_->layout().block(index)), [&](Index i, const Rect&) {
        List& list = levels_[0].lists[i];
        take(list.places, list.count * size_of(short_name), list.site);
        take_lines(list, take);
      });
    };
    return relay_.make_result(needs, [&](Index index, Step& step) {
      const Rect rect = builder_->layout().block(index);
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
  Relay relay_;  ///< It shares the work only if there is one panel.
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

BlockTable route_lines(Builder& builder, bool takes_rows) {
  return Routing(builder, takes_rows).run();
}

}  // namespace spillway::runtime::array
