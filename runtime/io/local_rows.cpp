#include "runtime/io/local_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/core/engine.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/io/host_cells.hpp"
#include "runtime/io/host_transfer.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "scheduler/ranks/failure.hpp"

namespace spillway::runtime {
namespace {

using device::Parcel;
using scheduler::Cluster;

/// Moves rows between the ranks that hold them and the ranks that own their blocks. In a wave each
/// owner has one block on the host, so the memory that this takes does not grow with the matrix.
class Redeal {
 public:
  Redeal(Cluster& cluster, const Layout& layout, std::vector<Index> starts, const HostCells& own)
      : cluster_(&cluster), layout_(layout), starts_(std::move(starts)), own_(own) {}

  struct Wave {
    std::optional<Index> block;  ///< This rank's, if it owns one.
    std::vector<Parcel> of_rows, of_block;
  };

  /// The memory of a wave's block.
  void allocate() {
    buffer_.resize(layout_.rows.longest() * layout_.cols.longest() * own_.cell_bytes);
  }
  [[nodiscard]] HostCells cells_of(Index block) {
    return {buffer_.data(), layout_.block(block), own_.cell_bytes};
  }

  template <class OwnerOf, class Visit>
  void for_each_wave(const OwnerOf& owner_of, const Visit& visit) {
    std::vector<std::vector<Index>> by_wave;
    std::vector<std::size_t> owned(cluster_->size());
    for (Index block = 0; block < layout_.block_count(); ++block) {
      const std::size_t wave = owned[owner_of(block)]++;
      if (wave == by_wave.size()) by_wave.emplace_back();
      by_wave[wave].push_back(block);
    }
    for (const std::vector<Index>& blocks : by_wave) {
      Wave wave;
      for (const Index block : blocks) add(wave, block, owner_of(block));
      visit(wave);
    }
  }

 private:
  static void add_parcel(std::vector<Parcel>& parcels, int rank, const HostCells& cells,
                         const Rect& part) {
    if (part.empty()) return;
    const Rect local = part.within(cells.rect);
    const Index stride_bytes = cells.rect.cols.size() * cells.cell_bytes;
    parcels.push_back(
        {rank, cells.data + local.rows.begin * stride_bytes + local.cols.begin * cells.cell_bytes,
         static_cast<std::size_t>(part.cols.size() * cells.cell_bytes),
         static_cast<std::size_t>(part.rows.size()), static_cast<std::size_t>(stride_bytes)});
  }

  void add(Wave& wave, Index block, int owner) {
    const Rect rect = layout_.block(block);
    add_parcel(wave.of_rows, owner, own_, rect.overlap(own_.rect));
    if (owner != cluster_->rank()) return;
    wave.block = block;
    for (int rank = 0; rank < cluster_->size(); ++rank) {
      add_parcel(wave.of_block, rank, cells_of(block),
                 {rect.rows.overlap({starts_[rank], starts_[rank + 1]}), rect.cols});
    }
  }

  Cluster* cluster_;
  Layout layout_;
  std::vector<Index> starts_;
  HostCells own_;
  std::vector<std::byte> buffer_;
};

HostCells own_rows(const Engine& engine, const std::vector<Index>& starts, Index cols,
                   ElementType type, void* cells) {
  return {static_cast<std::byte*>(cells),
          {{starts[engine.rank()], starts[engine.rank() + 1]}, {0, cols}},
          static_cast<Index>(size_of(type))};
}

/// A rank that has failed stays in the waves, or the others would wait for it.
class FirstFailure {
 public:
  template <class Work>
  void attempt(const Work& work) {
    if (!error_) error_ = scheduler::failure_in(work);
  }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr error_;
};

}  // namespace

std::vector<Index> stack_local_rows(Engine& engine, std::string_view operation, ElementType type,
                                    Index local_rows, Index cols,
                                    const std::function<void()>& check) {
  if (scheduler::Alone::now()) {
    throw ArgumentError{
        fmt::format("{}: all ranks call it together, so a parfor body cannot", operation)};
  }
  const auto own_shape = [&](device::Packer& packer) {
    std::ignore = new_layout(operation, engine, type, local_rows, cols);
    check();
    packer.put(local_rows).put(cols).put(type);
  };
  std::vector<Index> starts{0};
  for (const auto message : engine.gather("passing its own rows", own_shape)) {
    device::Unpacker its(message);
    const auto its_rows = its.get<Index>();
    if (its.get<Index>() != cols || its.get<ElementType>() != type) {
      throw ShapeError{fmt::format("{}: the rows of rank {} and rank {} differ in width or type",
                                   operation, engine.rank(), starts.size() - 1)};
    }
    starts.push_back(starts.back() + its_rows);
    std::ignore = new_layout(operation, engine, type, starts.back(), cols);
  }
  return starts;
}

Handle from_local_rows(const EnginePtr& engine, ElementType type, Index local_rows, Index cols,
                       const void* cells, std::size_t count) {
  constexpr std::string_view name = "from_local_rows";
  const std::vector<Index> starts = stack_local_rows(*engine, name, type, local_rows, cols, [&] {
    check_cell_count(name, {Cuts(local_rows), Cuts(cols)}, count);
  });
  const Layout layout = new_layout(name, *engine, type, starts.back(), cols);
  Cluster* cluster = engine->together();
  if (cluster == nullptr) return upload(engine, type, local_rows, cols, cells, count);

  NewMatrix matrix(engine, type, layout);
  // NOLINTNEXTLINE(*-const-cast): they are only sent
  Redeal redeal(*cluster, layout, starts,
                own_rows(*engine, starts, cols, type, const_cast<void*>(cells)));
  engine->on_every_rank("passing its own rows", [&] { redeal.allocate(); });
  FirstFailure failure;
  const auto owner_of = [&](Index block) { return matrix.owner_of(block); };
  redeal.for_each_wave(owner_of, [&](const Redeal::Wave& wave) {
    cluster->deliver(wave.of_rows, wave.of_block);
    if (!wave.block) return;
    const Index block = *wave.block;
    failure.attempt(
        [&] { matrix.write(block, writer_of(redeal.cells_of(block), layout.block(block))); });
  });
  engine->on_every_rank("passing its own rows", [&] { failure.rethrow(); });
  return matrix.finish();
}

void to_local_rows(const Handle& matrix, Index local_rows, const std::function<void*()>& cells) {
  constexpr std::string_view name = "to_local_rows";
  Engine& engine = *matrix.node->engine();
  const ElementType type = matrix.node->type();
  const Layout layout = layout_of(matrix);
  const Index cols = layout.cols.extent();
  const std::vector<Index> starts = stack_local_rows(engine, name, type, local_rows, cols, [&] {
    if (matrix.node->local()) {
      throw ArgumentError{"to_local_rows: the matrix comes from a parfor body on one rank"};
    }
  });
  if (starts.back() != layout.rows.extent()) {
    throw ShapeError{fmt::format("{}: the ranks ask for {} rows in all, but the matrix is {}", name,
                                 starts.back(), shape_of(matrix))};
  }
  Cluster* cluster = engine.together();
  if (cluster == nullptr) return download(matrix, layout.whole(), cells());

  const BlocksPtr blocks = blocks_of(matrix);
  const auto as_stored = [&](const Rect& rect) {
    return matrix.transposed ? rect.transposed() : rect;
  };
  const auto block_at = [&](Index block) -> scheduler::Block& {
    return *(*blocks)[matrix.node->layout().find(as_stored(layout.block(block)))];
  };
  std::optional<Redeal> redeal;
  for (const auto& block : *blocks) cluster->rounds().mix(block->id);
  cluster->rounds().mix(matrix.transposed ? 1 : 0);
  engine.on_every_rank("taking its own rows", [&] {
    redeal.emplace(*cluster, layout, starts, own_rows(engine, starts, cols, type, cells()))
        .allocate();
  });
  FirstFailure failure;
  const auto owner_of = [&](Index block) { return block_at(block).owner; };
  // NOLINTBEGIN(*-optional-access): every rank has made it
  redeal->for_each_wave(owner_of, [&](const Redeal::Wave& wave) {
    if (wave.block) {
      HostCells to = redeal->cells_of(*wave.block);
      to.rect = as_stored(to.rect);
      to.turned = matrix.transposed;
      failure.attempt(
          [&] { read_part(engine.scheduler(), block_at(*wave.block), to.rect, to.rect, to); });
    }
    cluster->deliver(wave.of_block, wave.of_rows);
  });
  // NOLINTEND(*-optional-access)
  engine.on_every_rank("taking its own rows", [&] { failure.rethrow(); });
}

}  // namespace spillway::runtime
