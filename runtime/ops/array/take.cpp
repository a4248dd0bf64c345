#include "runtime/ops/array/take.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "kernels/array/problems.hpp"
#include "kernels/moves/problems.hpp"
#include "runtime/lowering/relay.hpp"
#include "runtime/ops/array/capacity.hpp"
#include "runtime/ops/array/routing.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway::runtime::array {
namespace {

/// Whether it costs little to try each band of blocks for each block of the result.
bool has_few_bands(const Layout& source) { return source.rows.count() <= 16; }

/// The blocks of the source that one task may hold, as a power of two.
Index bands_per_task(const Engine& engine) {
  const Settings& settings = engine.settings();
  const auto blocks = static_cast<Index>(settings.smallest_device_bytes / settings.block_bytes);
  return std::min(floor_power(blocks / 8), kernels::array::PickLines::most_bands);
}

/// Whether it costs little for the host to handle each line.
bool has_few_lines(const Layout& result) { return result.rows.extent() <= 1024; }

/// Its first input has a row for each line that can be taken.
class Take final : public WholeOp {
 public:
  Take(bool takes_rows, const Layout& source, const Layout& result)
      : takes_rows_(takes_rows),
        lines_(turned(result)),
        may_search_(has_few_bands(source) || has_few_lines(lines_)) {}

  [[nodiscard]] std::string_view name() const override {
    return takes_rows_ ? "take_rows" : "take_cols";
  }
  void describe(Key& key) const override { key.add(takes_rows_); }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    if (!may_search_) return {};
    return {static_cast<double>((input == 0 ? lines_.rows : lines_.cols).count())};
  }

  BlockTable lower(Builder& builder) const override {
    const Input source = builder.input(0);
    const Layout& from = source.layout();
    const Index sites = builder.engine().site_count();
    if (from.rows.count() == 1) return search(builder);
    const bool stays_resident = fits_a_device(builder.engine(), from.cells(), source.type());
    // Each block of the result needs most bands, so to learn which would save nothing.
    if (sites == 1 && stays_resident && (may_search_ || lines_.block_count() == 1) &&
        lines_.rows.longest() >= from.rows.count()) {
      return search(builder);
    }
    if (has_few_lines(lines_)) {
      const bool is_scattered = !has_few_bands(from) || sites > 1;
      return is_scattered && Builder::can_wait() ? fetch_listed(builder) : search(builder);
    }
    // A search brings all of the source to each device, and reads it there again and again.
    const bool suits_search = sites == 1 ? stays_resident || lines_.rows.count() == 1
                                         : stays_resident && from.cells() <= lines_.cells() / sites;
    return has_few_bands(from) && suits_search ? search(builder)
                                               : route_lines(builder, takes_rows_);
  }

 private:
  /// The lines that one block of the source has for one of the result, one below the other.
  struct Pack {
    Rect part;                         ///< Of the source.
    std::span<const Index> positions;  ///< Of its lines, in the result.
    BlockPtr block{};

    [[nodiscard]] Rect rect() const { return {{0, std::ssize(positions)}, part.cols}; }
  };

  /// Each block of the source is brought to each block of the result that it may be needed for.
  BlockTable search(Builder& builder) const {
    const Input source = builder.input(0);
    const Input indices = builder.input(1);
    const Layout& layout = builder.layout();
    return builder.make_blocks(layout.block_count(), [&](Index block, Step& step) {
      const Rect rect = turned(layout.block(block));
      const kernels::Strides to = turned(kernels::Strides{0, layout.block(block).cols.size(), 1});
      const Tile wanted = indices.tile({rect.rows, {0, 1}}, step);
      const Rect searched{source.layout().whole().rows, rect.cols};
      const bool stays = source.spans_blocks(searched);
      BlockPtr picked;
      const Cuts& bands = source.layout().rows;
      const Cuts& panels = source.layout().cols;
      const Cuts lots(bands.count(), bands_per_task(step.engine()));
      for (Index lot = 0; lot < lots.count(); ++lot) {
        for (Index i = panels.find(rect.cols.begin); i <= panels.find(rect.cols.end - 1); ++i) {
          const Span cols = panels[i].overlap(rect.cols);
          Blocks inputs{wanted.block};
          std::vector<kernels::array::Lines> lines;
          for (Index band = lots[lot].begin; band < lots[lot].end; ++band) {
            Tile tile = source.tile({bands[band], cols}, step);
            inputs.push_back(std::move(tile.block));
            lines.push_back({bands[band].size(), cols.size(), tile.strides});
          }
          kernels::array::PickLines problem{
              rect.rows.size(),
              wanted.strides,
              bands[lots[lot].begin].begin,
              lines[0],
              {(cols.begin - rect.cols.begin) * to.col, to.row, to.col}};
          problem.more_bands.assign(lines.begin() + 1, lines.end());
          step.add_into(picked, source.type(), rect.cells(),
                        step.kernels().call(source.type(), std::move(problem)), std::move(inputs))
              .follows_inputs = !stays;
        }
      }
      return picked;
    });
  }

  /// The host reads the indices. Each block that has wanted lines then packs them where it lives.
  BlockTable fetch_listed(Builder& builder) const {
    const Input source = builder.input(0);
    const std::vector<Index> wanted =
        builder.read_numbers(builder.make_blocks(1, [&](Index /*only*/, Step& step) {
          return builder.input(1).block({lines_.whole().rows, {0, 1}}, step);
        }))[0];
    std::map<Index, std::vector<Index>> by_band;
    for (Index line = 0; line < std::ssize(wanted); ++line) {
      by_band[source.layout().rows.find(wanted[line])].push_back(line);
    }
    const Layout& layout = builder.layout();
    const Cuts& bands = source.layout().rows;
    std::vector<Pack> packs;
    std::vector<Span> packs_of(table_size(layout.block_count()));
    for (Index block = 0; block < layout.block_count(); ++block) {
      const Rect rect = turned(layout.block(block));
      packs_of[block].begin = std::ssize(packs);
      for (const auto& [band, all_lines] : by_band) {
        const std::span lines(std::ranges::lower_bound(all_lines, rect.rows.begin),
                              std::ranges::lower_bound(all_lines, rect.rows.end));
        if (lines.empty()) continue;
        source.layout().for_each_part({bands[band], rect.cols}, [&](Index, const Rect& part) {
          packs.push_back({part, lines});
        });
      }
      packs_of[block].end = std::ssize(packs);
    }

    Relay relay(builder, {{0, bands}});
    const auto site_of = [&](Index i) {
      return relay.site_of(bands.find(packs[i].part.rows.begin), bands.count());
    };
    relay.sweep(std::ssize(packs), site_of, nullptr,
                [&](Index i, Step& step) { fill(packs[i], source, wanted, step); });
    const auto needs = [&](Index block, const Relay::Take& take) {
      for (Index i = packs_of[block].begin; i < packs_of[block].end; ++i) {
        take(packs[i].block, packs[i].rect().cells() * size_of(source.type()), site_of(i));
      }
    };
    return relay.make_result(needs, [&](Index block, Step& step) {
      std::vector<Piece> pieces;
      for (Pack& pack : std::span(packs).subspan(packs_of[block].begin, packs_of[block].size())) {
        const Tile packed = Tile::of(std::move(pack.block), pack.rect(), pack.rect());
        for (Index i = 0; const Index position : pack.positions) {
          pieces.push_back({turned(packed.part({{i, i + 1}, {}})),
                            turned(Rect{{position, position + 1}, pack.part.cols})});
          ++i;
        }
      }
      return step.gather(source.type(), layout.block(block), std::move(pieces));
    });
  }

  /// Its block is not sharded, so that it travels whole and not line by line.
  static void fill(Pack& pack, const Input& source, const std::vector<Index>& wanted, Step& step) {
    const Tile cells = source.tile(pack.part, step);
    const Index width = pack.part.cols.size();
    kernels::GatherProblem problem{source.type(), width, {}};
    for (const Index position : pack.positions) {
      const Index line = wanted[position] - pack.part.rows.begin;
      problem.copies.push_back({cells.part({{line, line + 1}, {}}).strides,
                                std::ssize(problem.copies) * width, 1, static_cast<int>(width)});
    }
    pack.block =
        step.engine().scheduler().make_block(pack.rect().cells() * size_of(source.type()), false);
    step.add(step.kernels().call(std::move(problem)), Blocks(pack.positions.size(), cells.block),
             {pack.block});
  }

  template <class Shape>
  [[nodiscard]] Shape turned(const Shape& shape) const {
    return takes_rows_ ? shape : shape.transposed();
  }

  bool takes_rows_;
  Layout lines_;  ///< The result's cuts, with a row for each line.
  bool may_search_;
};

}  // namespace

Handle take(const Handle& matrix, const Handle& indices, bool takes_rows) {
  const EnginePtr& engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  Layout layout = new_layout("take", *engine, type, takes_rows ? rows(indices) : rows(matrix),
                             takes_rows ? cols(matrix) : rows(indices));
  // Columns are picked where their rows are.
  if (!takes_rows) layout = fitted(*engine, type, {layout_of(matrix).rows, layout.cols});
  const Handle lines = takes_rows ? matrix : make_transpose(matrix);
  return make_node(type, layout,
                   {make_op<Take>(takes_rows, layout_of(lines), layout), {lines, indices}});
}

}  // namespace spillway::runtime::array
