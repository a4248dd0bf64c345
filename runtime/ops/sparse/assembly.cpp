// From runs to tiles: a sort that spans devices, ranks and tiers. Each run is sorted where it lies
// and split among the tiles; each tile then merges its parts. Where runs are known to be in order,
// the sort and the merge are left out.
#include <algorithm>
#include <bit>
#include <map>

#include "runtime/lowering/evaluate.hpp"
#include "runtime/lowering/relay.hpp"
#include "runtime/ops/sparse/halos.hpp"
#include "runtime/ops/sparse/placement.hpp"
#include "runtime/ops/sparse/runs.hpp"
#include "runtime/ops/sparse/tiling.hpp"

namespace spillway::runtime::sparse {
namespace {

constexpr ElementType key_type = ElementType::int64;
constexpr Index fan_out = 16;
/// More parts than this are sorted sooner than they are merged in pairs.
constexpr std::size_t most_merged_parts = 8;

using Parts = decltype(TilePlan::parts);

/// Whether each lies on one site, which can then work on it alone.
bool are_sharded(const std::vector<Run>& runs) {
  return std::ranges::all_of(
      runs, [](const Run& run) { return run.keys->sharded && run.values->sharded; });
}

class Assembly {
 public:
  Assembly(Builder& builder, const Target& target, std::vector<Run> runs, Index entries)
      : builder_(&builder),
        type_(target.type),
        runs_(std::move(runs)),
        relay_(builder, {}, are_sharded(runs_)),
        capacity_(run_capacity(builder.engine())),
        side_(longest_side(builder.engine())),
        keys_(target.rows, target.cols, entries, side_) {}

  void sort_runs() {
    const auto needs = [&](Index i, const Relay::Take& take) {
      take(runs_[i].values, runs_[i].values->size_bytes, runs_[i].values->site);
    };
    for (Run& run : runs_) run.site = run.keys->site;
    sweep_runs(needs, [&](Index i, Step& step) {
      Run& run = runs_[i];
      const Cuts& panels = keys_.panels;
      const std::optional<Run::Order>& order = run.order;
      if (!order ||
          panels.find(order->cells.cols.begin) != panels.find(order->cells.cols.end - 1)) {
        const problems::SortRun problem{run.count, keys_.rows, panels.extent(), panels.longest(),
                                        keys_.limit()};
        run.take_blocks(sorted(step, type_, run, problem));
      } else if (panels.count() > 1) {
        const problems::NumberByPanels problem{run.count, keys_.rows, panels.extent(),
                                               panels.longest()};
        BlockPtr old = std::exchange(run.keys, step.make_block(key_type, run.count));
        step.add(step.kernels().call(type_, problem), {std::move(old)}, {run.keys});
      }
    });
  }

  void choose_tiles(Index entries) {
    plans_ = sparse::choose_tiles(keys_, entries, capacity_, side_,
                                  [this](const auto& keys) { return search(keys); });
    planned_ = planned_layout(keys_, plans_);
  }

  void split_runs() {
    auto width = static_cast<Index>(std::bit_ceil(plans_.size()));
    while ((width /= fan_out) > 1 && is_shredded()) regroup(width);
    std::vector<Parts> by_tile(plans_.size());
    in_order_.resize(plans_.size());
    is_in_order_.resize(plans_.size());
    for (std::size_t tile = 0; tile < plans_.size(); ++tile) {
      is_in_order_[tile] = is_in_order(plans_[tile].parts);
      // A block that is handed on has one reader.
      if (is_in_order_[tile] && !relay_.shares()) {
        for (const auto& [run, span] : plans_[tile].parts)
          in_order_[tile].emplace_back(runs_[run], span);
      } else {
        by_tile[tile] = std::move(plans_[tile].parts);
      }
    }
    parts_ = cut_runs(by_tile);
  }

  /// Returns the blocks of the pattern, and then those of the values.
  Blocks make_tiles(SparseLayout& layout) {
    const Index count = std::ssize(plans_);
    layout = std::move(planned_);
    const std::vector<Site> sites = place_tiles(builder_->engine(), type_, keys_.rows, layout);
    const std::vector<Index> turns = turns_of(sites);
    // A single tile shares its operands with no other.
    const problems::Stripes stripes(count > 1 ? keys_.panels.longest() : 0);
    Blocks blocks(2 * count);
    const auto filling = [&](Index tile) -> problems::FillPattern {
      const SparseTile& made = layout.tiles[tile];
      return {made.shape(), keys_.key_of(plans_[tile].panel, made.rect.rows.begin),
              keys_.panels.longest()};
    };
    const auto site_at = [&](Index turn) { return sites[turns[turn]]; };
    const auto needs = [&](Index turn, const Relay::Take& take) {
      take_runs(parts_[turns[turn]], take);
    };
    in_waves(builder_->engine(), count, [&](Span wave) {
      std::vector<Run> sums(wave.size());
      Blocks totals(wave.size());
      relay_.sweep(wave, count, site_at, needs, [&](Index turn, Step& step) {
        const Index tile = turns[turn];
        Step own = step_for_tile(step, sites[tile], tile);
        BlockPtr& total = totals[turn - wave.begin];
        if (!is_in_order_[tile]) {
          std::tie(sums[turn - wave.begin], total) = merge(own, std::move(parts_[tile]), stripes);
          return;
        }
        RunParts parts = std::exchange(in_order_[tile], {});
        for (const Run& part : std::exchange(parts_[tile], {}))
          parts.push_back({part, {0, part.count}});
        problems::FillPattern fill = filling(tile);
        fill.stripes = stripes;
        fill.first_entry = parts.size() == 1 ? parts[0].second.begin : 0;
        BlockPtr keys =
            parts.size() == 1 ? parts[0].first.keys : copy_parts(own, key_type, parts, &Run::keys);
        std::tie(blocks[tile], total) = fill_pattern(own, fill, std::move(keys));
        blocks[count + tile] = copy_parts(own, type_, parts, &Run::values);
      });
      if (count == 1 && is_in_order_[0]) return;  // The only tile is done.
      const auto numbers = relay_.read_numbers(
          totals,
          [&](Index i) {
            return stripes.mark_count() + (is_in_order_[turns[wave.begin + i]] ? 0 : 1);
          },
          [&](Index i) { return site_at(wave.begin + i); });
      for (Index turn = wave.begin; const std::span<const Index> found : numbers) {
        const Index tile = turns[turn++];
        SparseTile& made = layout.tiles[tile];
        made.used = used_columns(stripes, found.last(stripes.mark_count()), made.rect.cols);
        if (!is_in_order_[tile]) made.count = found[0];
      }
      relay_.sweep(wave, count, site_at, nullptr, [&](Index turn, Step& step) {
        const Index tile = turns[turn];
        if (is_in_order_[tile]) return;
        Step own = step_for_tile(step, sites[tile], tile);
        Run run = std::move(sums[turn - wave.begin]);
        blocks[tile] = fill_pattern(own, filling(tile), std::move(run.keys)).first;
        blocks[count + tile] =
            part_of(own, type_, std::move(run.values), {0, layout.tiles[tile].count});
      });
    });
    for (Index tile = 0; tile < count; ++tile) {
      const SparseTile& made = layout.tiles[tile];
      relay_.make_known(blocks[tile], made.shape().pattern_words() * size_of(pattern_type),
                        sites[tile]);
    }
    for (Index tile = 0; tile < count; ++tile) {
      relay_.make_known(blocks[count + tile], layout.tiles[tile].count * size_of(type_),
                        sites[tile]);
    }
    return blocks;
  }

  [[nodiscard]] const Cuts& panels() const { return keys_.panels; }

 private:
  using RunParts = std::vector<std::pair<Run, Span>>;

  void sweep_runs(const Relay::Needs& needs, const Relay::Build& build) {
    relay_.sweep(std::ssize(runs_), [&](Index i) { return runs_[i].site; }, needs, build);
  }

  /// Of parts that `cut_runs` has made.
  void take_runs(std::vector<Run>& parts, const Relay::Take& take) const {
    for (Run& part : parts) {
      take(part.keys, part.count * size_of(key_type), part.site);
      take(part.values, part.count * size_of(type_), part.site);
    }
  }

  /// Whether they are a tile's entries as they stand, one part after another.
  [[nodiscard]] bool is_in_order(const Parts& parts) const {
    const Run::Order* previous = nullptr;
    for (const auto& part : parts) {
      const std::optional<Run::Order>& order = runs_[part.first].order;
      if (!order || (previous != nullptr && !previous->precedes(*order))) return false;
      previous = &*order;
    }
    return true;
  }

  /// A new block, where the step is, with one column of the parts.
  static BlockPtr copy_parts(Step& step, ElementType type, const RunParts& parts,
                             BlockPtr Run::* column) {
    std::vector<Piece> pieces;
    Index count = 0;
    for (const auto& [run, span] : parts) {
      pieces.push_back(piece_of(run.*column, span, count));
      count += span.size();
    }
    if (pieces.size() > 1) return step.gather(type, {{0, count}, {0, 1}}, std::move(pieces));
    BlockPtr copy = step.make_block(type, count);
    const Step::Part part{&pieces[0].tile, count, 1, type};
    if (step.has_other_sites()) step.cut_halos({&part, 1});
    step.add_copy(part, copy);
    return copy;
  }

  /// Whether the runs each meet many tiles, in parts that cost more to handle than to copy. Their
  /// number grows as the square of the entries.
  [[nodiscard]] bool is_shredded() const {
    constexpr Index worthwhile_entries = 16384;
    Index parts = 0;
    Index entries = 0;
    for (const TilePlan& plan : plans_) parts += std::ssize(plan.parts);
    for (const Run& run : runs_) entries += run.count;
    return parts > fan_out * (std::ssize(runs_) + std::ssize(plans_)) &&
           entries / parts < worthwhile_entries;
  }

  /// Replaces the runs by ones that each lie within a group of `width` tiles. Duplicates keep their
  /// order.
  void regroup(Index width) {
    std::vector<Parts> sources;  // By new run.
    const Cuts groups(std::ssize(plans_), width);
    for (Index group = 0; group < groups.count(); ++group) plan_group(groups[group], sources);
    std::vector<std::vector<Run>> pieces = cut_runs(sources);
    runs_.assign(sources.size(), {});
    for (Index i = 0; i < std::ssize(runs_); ++i) {
      runs_[i].site = relay_.site_of(i, std::ssize(runs_));
      for (const Run& piece : pieces[i]) runs_[i].count += piece.count;
    }
    const auto needs = [&](Index i, const Relay::Take& take) { take_runs(pieces[i], take); };
    sweep_runs(needs, [&](Index i, Step& step) {
      step.stay();
      runs_[i].take_blocks(join(step, type_, std::move(pieces[i])));
    });
  }

  /// Adds the new runs for some tiles to `sources`, and makes the tiles' plans refer to those.
  void plan_group(Span tiles, std::vector<Parts>& sources) {
    std::map<std::size_t, Span> shares;  // By old run.
    for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
      for (const auto& [run, span] : plans_[tile].parts) {
        shares.try_emplace(run, span).first->second.end = span.end;
      }
    }
    std::map<std::size_t, std::size_t> new_run_of;
    Index room = 0;
    for (const auto& [run, span] : shares) {
      if (span.size() > room) {
        sources.emplace_back();
        room = capacity_;
      }
      room -= span.size();
      sources.back().emplace_back(run, span);
      new_run_of[run] = sources.size() - 1;
    }
    std::map<std::size_t, Index> filled;  // By new run.
    for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
      Parts& parts = plans_[tile].parts;
      for (const auto& [old_run, span] : std::exchange(parts, {})) {
        const std::size_t run = new_run_of[old_run];
        if (parts.empty() || parts.back().first != run)
          parts.emplace_back(run, Span{filled[run], 0});
        parts.back().second.end = filled[run] += span.size();
      }
    }
  }

  /// Copies each list's parts out of the runs, which it uses up.
  std::vector<std::vector<Run>> cut_runs(const std::vector<Parts>& lists) {
    std::vector<std::vector<std::pair<Span, Run*>>> wanted(runs_.size());
    std::vector<std::vector<Run>> pieces(lists.size());
    for (std::size_t list = 0; list < lists.size(); ++list) {
      pieces[list].reserve(lists[list].size());
      for (const auto& [run, span] : lists[list]) {
        Run& part = pieces[list].emplace_back();
        part.count = span.size();
        part.site = runs_[run].site;
        wanted[run].emplace_back(span, &part);
      }
    }
    sweep_runs(nullptr, [&](Index i, Step& step) {
      const Run run = std::move(runs_[i]);
      for (const auto& [span, part] : wanted[i]) {
        part->keys = part_of(step, key_type, run.keys, span);
        part->values = part_of(step, type_, run.values, span);
      }
    });
    return pieces;
  }

  std::vector<std::vector<Index>> search(const std::vector<Index>& bounds) {
    const Cuts lots(std::ssize(bounds), longest_side(builder_->engine()));
    Blocks answers(runs_.size() * lots.count());
    sweep_runs(nullptr, [&](Index run, Step& step) {
      for (Index lot = 0; lot < lots.count(); ++lot) {
        BlockPtr& answer = answers[run * lots.count() + lot];
        answer = step.make_block(key_type, lots[lot].size());
        const problems::SearchKeys problem{
            runs_[run].count, {bounds.begin() + lots[lot].begin, bounds.begin() + lots[lot].end}};
        step.add(step.kernels().call(type_, problem), {runs_[run].keys}, {answer});
      }
    });
    std::vector<std::vector<Index>> places(runs_.size());
    const auto numbers = relay_.read_numbers(
        answers, [&](Index i) { return lots[i % lots.count()].size(); },
        [&](Index i) { return runs_[i / lots.count()].site; });
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      std::vector<Index>& to = places[i / lots.count()];
      to.insert(to.end(), numbers[i].begin(), numbers[i].end());
    }
    return places;
  }

  /// As `combined`. Only a single row can have more than a run should, and only through duplicates.
  /// Those are added up as they come, in the running type, which leaves at most one for each
  /// column.
  std::pair<Run, BlockPtr> merge(Step& step, std::vector<Run> parts,
                                 const problems::Stripes& stripes) const {
    Index entries = 0;
    for (const Run& part : parts) entries += part.count;
    const ElementType type = entries > capacity_ ? kernels::running_type(type_) : type_;
    std::vector<Run> lot;
    const auto add_up = [&](const problems::Stripes& marked) {
      return combined(step, type, join(step, type, std::exchange(lot, {})), keys_.limit(), marked);
    };
    Index count = 0;
    for (Run& part : parts) {
      if (count > 0 && count + part.count > capacity_) {
        Run sums = add_up({}).first;
        const Span kept{0, std::min(sums.count, keys_.panels.longest())};
        lot.push_back({part_of(step, key_type, std::move(sums.keys), kept),
                       part_of(step, type, std::move(sums.values), kept), kept.size()});
        count = 0;
      }
      count += part.count;
      convert(step, part, type_, type);
      lot.push_back(std::move(part));
    }
    auto result = add_up(stripes);
    convert(step, result.first, type, type_);
    return result;
  }

  static void convert(Step& step, Run& run, ElementType from, ElementType to) {
    if (from == to) return;
    BlockPtr old = std::exchange(run.values, step.make_block(to, run.count));
    step.add(step.kernels().call(from, problems::ConvertValues{run.count}), {std::move(old)},
             {run.values});
  }

  Run join(Step& step, ElementType type, std::vector<Run> parts) const {
    while (parts.size() > 1 && parts.size() <= most_merged_parts) {
      std::vector<Run> pairs;
      for (std::size_t i = 0; i < parts.size(); i += 2) {
        pairs.push_back(i + 1 < parts.size()
                            ? merged(step, type, std::move(parts[i]), std::move(parts[i + 1]))
                            : std::move(parts[i]));
      }
      parts = std::move(pairs);
    }
    if (parts.size() == 1) return parts[0];
    std::vector<Piece> keys;
    std::vector<Piece> values;
    Index count = 0;
    for (Run& part : parts) {
      keys.push_back(piece_of(std::move(part.keys), {0, part.count}, count));
      values.push_back(piece_of(std::move(part.values), {0, part.count}, count));
      count += part.count;
    }
    const Rect column{{0, count}, {0, 1}};
    Run joined{step.gather(key_type, column, std::move(keys)),
               step.gather(type, column, std::move(values)), count};
    return sorted(step, type, std::move(joined), {.count = count, .limit = keys_.limit()});
  }

  Builder* builder_;
  ElementType type_;
  std::vector<Run> runs_;
  Relay relay_;
  Index capacity_, side_;
  KeySpace keys_;
  std::vector<TilePlan> plans_;
  SparseLayout planned_;
  /// By tile, which has one or the other: parts that were cut out, or stretches of whole runs.
  std::vector<std::vector<Run>> parts_;
  std::vector<RunParts> in_order_;
  std::vector<bool> is_in_order_;
};

}  // namespace

BlockTable PatternOp::lower(Builder& builder) const {
  std::vector<Run> runs = list(builder);
  builder.release_inputs();
  Index entries = 0;
  for (const Run& run : runs) entries += run.count;
  Assembly assembly(builder, target, std::move(runs), entries);
  found_->panels = assembly.panels();
  if (entries == 0 || target.rows * target.cols == 0) return {};
  assembly.sort_runs();
  assembly.choose_tiles(entries);
  assembly.split_runs();
  return assembly.make_tiles(*found_);
}

Handle PatternOp::assemble(const EnginePtr& engine, const std::shared_ptr<const PatternOp>& op,
                           std::vector<Handle> inputs) {
  const Handle node = make_node(engine, pattern_type, {Cuts(1), Cuts(1)}, {op, std::move(inputs)});
  const BlocksPtr blocks = blocks_of(node);
  const auto middle = blocks->begin() + std::ssize(*blocks) / 2;
  return make_sparse(engine, op->target.type, op->target.rows, op->found_,
                     publish_column(*engine, Blocks(blocks->begin(), middle)),
                     publish_column(*engine, Blocks(middle, blocks->end())));
}

}  // namespace spillway::runtime::sparse
