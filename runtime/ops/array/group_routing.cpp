// Rows go to the band of the result that has their group. Each part of the matrix is sorted into a
// bucket for each band, where it lives. A band joins its buckets into lists of up to a part's size,
// and adds those up in place. Lists are in the order of the parts, wherever those live.
#include "runtime/ops/array/group_routing.hpp"

#include <bit>

#include "kernels/array/problems.hpp"
#include "runtime/lowering/relay.hpp"
#include "runtime/ops/array/capacity.hpp"
#include "runtime/ops/array/routing.hpp"
#include "runtime/ops/back_end.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway::runtime::array {
namespace {

/// Its inputs are the matrix, its groups and a zero.
class GroupRouting {
 public:
  explicit GroupRouting(Builder& builder)
      : builder_(&builder),
        matrix_(builder.input(0)),
        bands_(builder.layout().rows),
        panels_(builder.layout().cols),
        parts_(choose_parts()),
        relay_(builder, {{0, parts_}, {1, parts_, true}, {2, Cuts(1)}}, panels_.count() == 1),
        lists_(table_size(bands_.count())),
        sums_(table_size(builder.layout().block_count())) {}

  BlockTable run() {
    in_waves(builder_->engine(), parts_.count(), [&](Span wave) {
      for (std::vector<Bucket>& of_part : fill_buckets(wave)) {
        for (Bucket& bucket : of_part) add_to_list(std::move(bucket));
      }
      sum_lists(wave.end == parts_.count());
    });
    return relay_.make_result(nullptr, [&](Index block, Step& step) {
      if (sums_[block]) return std::move(sums_[block]);
      const Rect rect = builder_->layout().block(block);
      step.stay();
      const Tile zero{builder_->input(2).block(0, step), {0, 0, 0}};
      return step.gather(builder_->type(), rect, {{zero, rect}});
    });
  }

 private:
  /// The rows that one part has for one band.
  struct Bucket {
    Index part, band, size;
    Blocks rows;  ///< By panel.
    BlockPtr groups{};
  };
  struct List {
    Index size = 0;
    std::vector<Bucket> buckets;
  };

  [[nodiscard]] Cuts choose_parts() const {
    const Cuts& rows = matrix_.layout().rows;
    return {rows.extent(), std::min(rows.step(), least_run_cells(builder_->engine())),
            rows.phase()};
  }

  /// Returns those of each part that have rows.
  std::vector<std::vector<Bucket>> fill_buckets(Span wave) {
    std::vector<Tile> groups(wave.size());
    Blocks places(wave.size());
    Blocks ends(wave.size());
    const auto site_of = [&](Index part) { return relay_.site_of(part, parts_.count()); };
    relay_.sweep(wave, parts_.count(), site_of, nullptr, [&](Index part, Step& shard) {
      const Index i = part - wave.begin;
      const Index size = parts_[part].size();
      Step step = shard.at_band(part, parts_.count());
      groups[i] = relay_.tile(1, {parts_[part], {0, 1}}, step);
      const Step::Part own{&groups[i], size, 1, ElementType::int64};
      if (step.has_other_sites()) step.cut_halos({&own, 1});
      const kernels::array::BucketNames problem{size,
                                                groups[i].strides,
                                                false,
                                                0,
                                                std::countr_zero<std::uint64_t>(bands_.step()),
                                                bands_.count()};
      places[i] = step.make_block(ElementType::float32, size);
      ends[i] = step.make_block(ElementType::int64, bands_.count());
      step.add(step.kernels().call(ElementType::int64, problem), {groups[i].block},
               {step.make_block(ElementType::float32, size), places[i], ends[i]});
    });
    std::vector<std::vector<Index>> found(wave.size());
    if (Builder::can_wait()) {
      found = relay_.read_numbers(
          ends, [&](Index /*i*/) { return bands_.count(); },
          [&](Index i) { return site_of(wave.begin + i); });
    }

    std::vector<std::vector<Bucket>> buckets(wave.size());
    for (Index i = 0; i < wave.size(); ++i) buckets[i] = buckets_of(wave.begin + i, found[i]);
    relay_.sweep(wave, parts_.count(), site_of, nullptr, [&](Index part, Step& shard) {
      const Index i = part - wave.begin;
      const Span rows = parts_[part];
      Step step = shard.at_band(part, parts_.count());
      place(step, ElementType::int64, std::exchange(groups[i], {}), 1, places[i], buckets[i],
            [](Bucket& bucket) -> BlockPtr& { return bucket.groups; });
      for (Index panel = 0; panel < panels_.count(); ++panel) {
        place(step, matrix_.type(), matrix_.tile({rows, panels_[panel]}, step),
              panels_[panel].size(), places[i], buckets[i],
              [panel](Bucket& bucket) -> BlockPtr& { return bucket.rows[panel]; });
      }
    });
    return buckets;
  }

  /// A plan that is only explained has no `ends`, and spreads the rows evenly.
  [[nodiscard]] std::vector<Bucket> buckets_of(Index part, const std::vector<Index>& ends) const {
    const Index size = parts_[part].size();
    std::vector<Bucket> buckets;
    for (Index band = 0, begin = 0; band < bands_.count(); ++band) {
      const Index end = ends.empty() ? size * (band + 1) / bands_.count() : ends[band];
      if (end > begin)
        buckets.push_back({part, band, end - std::exchange(begin, end), Blocks(panels_.count())});
    }
    return buckets;
  }

  /// Gives each bucket a block with its rows of a tile.
  static void place(Step& step, ElementType type, const Tile& tile, Index width,
                    const BlockPtr& places, std::vector<Bucket>& buckets,
                    const std::function<BlockPtr&(Bucket&)>& block_of) {
    const auto height = static_cast<Index>(places->size_bytes / sizeof(unsigned));
    const Cuts lots(std::ssize(buckets), most_buckets(step.engine()));
    for (Index lot = 0, end = 0; lot < lots.count(); ++lot) {
      kernels::array::PlaceLines problem{{height, width, tile.strides}, end, {}};
      Blocks blocks;
      for (Index i = lots[lot].begin; i < lots[lot].end; ++i) {
        problem.lengths.push_back(buckets[i].size);
        end += buckets[i].size;
        block_of(buckets[i]) = blocks.emplace_back(step.make_block(type, buckets[i].size * width));
      }
      step.add(step.kernels().call(type, std::move(problem)), {places, tile.block}, blocks);
    }
  }

  void add_to_list(Bucket bucket) {
    std::vector<List>& lists = lists_[bucket.band];
    if (lists.empty() || lists.back().size + bucket.size > parts_.longest() ||
        std::ssize(lists.back().buckets) == most_buckets(builder_->engine())) {
      lists.emplace_back();
    }
    lists.back().size += bucket.size;
    lists.back().buckets.push_back(std::move(bucket));
  }

  /// Each band's last list may still grow. Leaving it keeps the waves from changing any bits.
  void sum_lists(bool with_last) {
    const auto ready_among = [&](const std::vector<List>& lists) {
      return std::max<Index>(std::ssize(lists) - (with_last ? 0 : 1), 0);
    };
    const auto site_of = [&](Index band) { return relay_.site_of(band, bands_.count()); };
    const auto needs = [&](Index band, const Relay::Take& take) {
      for (List& list : std::span(lists_[band]).first(ready_among(lists_[band]))) {
        for (Bucket& bucket : list.buckets) {
          const Relay::Site from = relay_.site_of(bucket.part, parts_.count());
          take(bucket.groups, bucket.size * sizeof(Index), from);
          take(bucket.rows[0], bucket.size * panels_.extent() * size_of(matrix_.type()), from);
        }
      }
    };
    relay_.sweep(std::ssize(sums_), site_of, needs, [&](Index block, Step& step) {
      const std::vector<List>& lists = lists_[block / panels_.count()];
      step.stay();
      for (Index i = 0; i < ready_among(lists); ++i) sum_list(lists[i], block, step);
    });
    for (std::vector<List>& lists : lists_) {
      lists.erase(lists.begin(), lists.begin() + ready_among(lists));
    }
  }

  void sum_list(const List& list, Index block, Step& step) {
    const Rect rect = builder_->layout().block(block);
    const Index width = rect.cols.size();
    Blocks groups;
    Blocks rows;
    std::vector<Index> heights;
    for (const Bucket& bucket : list.buckets) {
      groups.push_back(bucket.groups);
      rows.push_back(bucket.rows[block % panels_.count()]);
      heights.push_back(bucket.size);
    }
    const kernels::array::SumManyGroups problem{rect.rows.begin, rect.rows.size(),
                                                {0, 1, 0},       {list.size, width, {0, width, 1}},
                                                list.size,       sums_[block] != nullptr};
    step.add_into(sums_[block], builder_->type(), rect.cells(),
                  step.kernels().call(matrix_.type(), problem),
                  {join_rows(step, ElementType::int64, std::move(groups), heights, 1),
                   join_rows(step, matrix_.type(), std::move(rows), heights, width)});
  }

  Builder* builder_;
  Input matrix_;
  Cuts bands_, panels_;
  Cuts parts_;                            ///< Of the matrix's rows.
  Relay relay_;                           ///< It shares the work only if there is one panel.
  std::vector<std::vector<List>> lists_;  ///< By band.
  Blocks sums_;                           ///< Null until some rows have been added.
};

/// Cores add a group's rows in their order, however those come, and pass over rows of other groups.
/// So where nothing has to travel, each band can take its rows from the blocks as they are.
Blocks sum_in_place(Builder& builder) {
  const Input matrix = builder.input(0);
  const Layout& layout = builder.layout();
  const Cuts& parts = matrix.layout().rows;
  Blocks sums(table_size(layout.block_count()));
  for (Index part = 0; part < parts.count(); ++part) {
    builder.sweep(1, [&](Index /*only*/, Step& step) {
      const Span rows = parts[part];
      const Tile groups = builder.input(1).tile({rows, {0, 1}}, step);
      for (Index block = 0; block < layout.block_count(); ++block) {
        const Rect rect = layout.block(block);
        Tile tile = matrix.tile({rows, rect.cols}, step);
        const kernels::array::SumManyGroups problem{rect.rows.begin,
                                                    rect.rows.size(),
                                                    groups.strides,
                                                    {rows.size(), rect.cols.size(), tile.strides},
                                                    0,
                                                    part > 0};
        step.add_into(sums[block], builder.type(), rect.cells(),
                      step.kernels().call(matrix.type(), problem),
                      {groups.block, std::move(tile.block)});
      }
    });
  }
  return sums;
}

class RoutedGroupSums final : public WholeOp {
 public:
  [[nodiscard]] std::string_view name() const override { return "sum_by_group"; }
  void describe(Key& /*key*/) const override {}

  BlockTable lower(Builder& builder) const override {
    const Engine& engine = builder.engine();
    const Layout& layout = builder.layout();
    // Each band reads all the groups, which must cost less than moving the rows twice.
    const bool stays = runs_on_cores(engine) && engine.site_count() == 1 &&
                       layout.rows.count() <= 2 * layout.cols.longest() &&
                       fits_a_device(engine, layout.cells(), builder.type());
    if (stays) return sum_in_place(builder);
    return GroupRouting(builder).run();
  }
};

}  // namespace

Handle route_to_groups(const Handle& matrix, const Handle& groups, Index count) {
  const EnginePtr& engine = matrix.node->engine();
  const ElementType type = kernels::running_type(matrix.node->type());
  const Cuts bands = new_layout("sum_by_group", *engine, type, count, cols(matrix)).rows;
  return make_node(type, fitted(*engine, type, {bands, layout_of(matrix).cols}),
                   {make_op<RoutedGroupSums>(), {matrix, groups, make_number(engine, type, 0)}});
}

}  // namespace spillway::runtime::array
