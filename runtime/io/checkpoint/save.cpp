// Every rank works out the same places for the pieces, and writes those whose blocks it owns. Rank
// 0 then adds the index, and renames the file.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <spillway/errors.hpp>

#include "kernels/sparse/pattern.hpp"
#include "runtime/io/checkpoint/agreement.hpp"
#include "runtime/io/checkpoint/operations.hpp"
#include "runtime/io/files/parallel.hpp"
#include "runtime/io/files/write/replacement.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::runtime::checkpoint {
namespace {

namespace fs = std::filesystem;

static_assert(scheduler::Staging::buffer_bytes % chunk_bytes == 0,
              "`Scheduler::read` must show whole chunks");

/// A slip in the path must not cost the user their data.
void refuse_foreign_file(const fs::path& target) {
  const std::string name = target.string();
  const int descriptor = open(target.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0 && errno == ENOENT) return;
  if (descriptor < 0) files::fail_system(name, "cannot be opened");
  struct stat status{};
  const bool known = fstat(descriptor, &status) == 0;
  const files::File file(descriptor, name, status.st_size);
  if (!known || !magic.starts_with(file.head(magic.size()))) {
    file.fail("is not a checkpoint, so is not replaced");
  }
}

class Save {
 public:
  /// The matrices have been evaluated.
  explicit Save(std::span<const Named> matrices)
      : engine_(matrices[0].matrix->node->engine().get()),
        together_(engine_->together() != nullptr) {
    contents_.block_bytes = engine_->settings().block_bytes;
    for (const Named& named : matrices) describe(named);
    place_pieces(contents_);
  }

  void run(const fs::path& path) {
    require_same_arguments(path);
    const bool leads = !together_ || engine_->rank() == 0;
    using Writers = files::Replacement::Writers;
    std::optional<files::Replacement> output;
    const auto drafts = agree(*engine_, saving, [&](device::Packer& mine) {
      if (!leads) return;
      output.emplace(path, together_ ? Writers::shared : Writers::one, "checkpoint");
      refuse_foreign_file(path);
      mine.put_text(fs::absolute(output->draft()).string());
    });
    take_checksums(agree(*engine_, saving, [&](device::Packer& mine) {
      if (leads) return write_own_pieces(output->file(), mine);
      write_own_pieces(open_draft(device::Unpacker(drafts[0]).get_text(), path.string()), mine);
    }));
    agree(*engine_, saving, [&](device::Packer& /*nothing*/) {
      if (!leads) return;
      const std::string start = encode(contents_);
      output->file().write(0, start.size(), start.data());
      output->commit();
    });
  }

 private:
  void describe(const Named& named) {
    const Handle& matrix = *named.matrix;
    SavedMatrix& saved = contents_.matrices.emplace_back(
        SavedMatrix{std::string(named.name), matrix.node->type(), matrix.transposed});
    saved.frame = named.frame;
    if (!sparse::is_sparse(matrix)) {
      saved.layout = matrix.node->layout();
      cells_.push_back(blocks_of(matrix)->all());
      return;
    }
    const sparse::Tiles tiles(matrix.node);
    const auto known = std::ranges::find_if(
        patterns_, [&](const sparse::Tiles& other) { return tiles.shares_pattern_with(other); });
    saved.pattern = known - patterns_.begin();
    if (known == patterns_.end()) {
      patterns_.push_back(tiles);
      contents_.patterns.push_back({tiles.rows, *tiles.layout});
    }
    cells_.push_back(blocks_of(matrix)->all());
  }

  /// Ranks that disagreed would write a file that passes every check and holds a mixture.
  void require_same_arguments(const fs::path& path) {
    if (!together_) return;
    device::Packer arguments;
    arguments.put_text(path.string()).put_text(encode(contents_));
    for (const Blocks& blocks : cells_) {
      for (const BlockPtr& block : blocks) arguments.put(block->id);
    }
    const auto odd = first_to_differ(engine_->gather(
        saving, [&](device::Packer& mine) { mine.put(checksum_of(arguments.take())); }));
    if (odd == 0) return;
    throw ArgumentError{
        fmt::format("save: rank {} passed another path, name or matrix than rank 0", odd)};
  }

  static files::File open_draft(const std::string& draft, const std::string& name) {
    const int descriptor = open(draft.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) {
      files::fail_system(name, "cannot be written; every rank must see the same folder");
    }
    return {descriptor, name};
  }

  /// Tells the others the checksums of each.
  void write_own_pieces(const files::File& file, device::Packer& told) {
    const auto if_own = [&](const BlockPtr& block, const Piece& piece, const auto& write) {
      if (together_ && engine_->owner_of(*block) != engine_->rank()) return;
      scheduler::Cluster* cluster = engine_->cluster();
      const BlockPtr here = cluster != nullptr ? cluster->blocks().reachable(block) : block;
      write(*here, piece);
      told.put(piece).append(std::as_bytes(checksums_of(piece)));
    };
    for (std::size_t i = 0; i < patterns_.size(); ++i) {
      const sparse::Tiles& tiles = patterns_[i];
      for (Index tile = 0; tile < tiles.count(); ++tile) {
        if_own((*blocks_of(tiles.pattern))[tile], contents_.patterns[i].positions[tile],
               [&](auto& block, auto& piece) { write_positions(file, tiles[tile], block, piece); });
      }
    }
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      for (std::size_t part = 0; part < cells_[i].size(); ++part) {
        if_own(cells_[i][part], contents_.matrices[i].cells[part],
               [&](auto& block, auto& piece) { write_cells(file, block, piece); });
      }
    }
    // Rank 0's flush does not reach the caches of other hosts.
    if (fsync(file.descriptor()) != 0) files::fail_system(file.name(), "cannot be written");
  }

  void write_cells(const files::File& file, scheduler::Block& block, const Piece& piece) {
    engine_->scheduler().read(block, 0, piece.size_bytes, [&](std::size_t offset, auto bytes) {
      write_chunks(file, contents_, piece, offset, bytes);
    });
  }

  void write_positions(const files::File& file, const SparseTile& tile, scheduler::Block& block,
                       const Piece& piece) {
    std::vector<std::byte> words(block.size_bytes);
    engine_->scheduler().read(block, 0, words.size(), [&](std::size_t offset, auto bytes) {
      std::ranges::copy(bytes, words.data() + offset);
    });
    const kernels::sparse::Pattern pattern(tile.shape(), words.data());
    files::run_tasks(piece.chunks(), [&](std::size_t chunk) {
      constexpr Index per_chunk = chunk_bytes / sizeof(Index);
      Index entry = static_cast<Index>(chunk) * per_chunk;
      Index row = pattern.row_of(entry);
      std::vector<Index> positions(std::min(per_chunk, tile.count - entry));
      for (Index& position : positions) {
        if (pattern.lists_rows) row = pattern.row_of(entry);
        while (!pattern.lists_rows && pattern.begin_of(row + 1) <= entry) ++row;
        position = row * tile.rect.cols.size() + pattern.columns[entry++];
      }
      write_chunks(file, contents_, piece, chunk * chunk_bytes,
                   std::as_bytes(std::span(positions)));
    });
  }

  std::span<std::uint64_t> checksums_of(const Piece& piece) {
    return std::span(contents_.checksums).subspan(piece.first_chunk, piece.chunks());
  }

  void take_checksums(const device::Messages& messages) {
    for (const auto message : messages) {
      for (device::Unpacker its(message); !its.done();) {
        for (auto& checksum : checksums_of(its.get<Piece>())) checksum = its.get<std::uint64_t>();
      }
    }
  }

  Engine* engine_;
  bool together_;
  Contents contents_;
  std::vector<sparse::Tiles> patterns_;  ///< A matrix that has each of the contents' patterns.
  std::vector<Blocks> cells_;            ///< For each of its matrices.
};

}  // namespace

void save(const fs::path& path, std::span<const Named> matrices) {
  std::vector<Handle> all;
  for (const Named& named : matrices) all.push_back(*named.matrix);
  const CallScope scope("save", addresses_of(all));
  evaluate(all);
  Save(matrices).run(path);
}

}  // namespace spillway::runtime::checkpoint
