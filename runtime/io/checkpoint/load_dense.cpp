#include <algorithm>
#include <utility>

#include "device/sizes.hpp"
#include "runtime/io/checkpoint/agreement.hpp"
#include "runtime/io/checkpoint/operations.hpp"
#include "runtime/io/host_cells.hpp"
#include "runtime/io/host_transfer.hpp"

namespace spillway::runtime::checkpoint {
namespace {

/// Whole chunks of a saved block, so that the smaller blocks cut from them share one reading.
class Window {
 public:
  Window(const Reader& reader, const SavedMatrix& saved, Index block)
      : reader_(&reader),
        saved_(&saved),
        piece_(saved.cells[block]),
        whole_(saved.layout.block(block)) {}

  /// Some of the block's rows, which stay until the next call.
  HostCells rows(Span wanted) {
    const std::size_t cell_bytes = size_of(saved_->type);
    const std::size_t row_bytes = whole_.cols.size() * cell_bytes;
    const std::size_t begin = (wanted.begin - whole_.rows.begin) * row_bytes;
    const std::size_t end = begin + wanted.size() * row_bytes;
    if (begin < offset_ || end > offset_ + bytes_.size()) {
      offset_ = begin / chunk_bytes * chunk_bytes;
      bytes_.resize(std::min(piece_.size_bytes, device::ceil_div(end, chunk_bytes) * chunk_bytes) -
                    offset_);
      reader_->read_in_parallel(*saved_, piece_, offset_, bytes_);
    }
    return {
        bytes_.data() + (begin - offset_), {wanted, whole_.cols}, static_cast<Index>(cell_bytes)};
  }

 private:
  const Reader* reader_;
  const SavedMatrix* saved_;
  Piece piece_;
  Rect whole_;
  std::size_t offset_ = 0;
  std::vector<std::byte> bytes_;
};

/// It only ever halves blocks, so each lies within one that was saved.
Layout layout_for(const Engine& engine, const Contents& contents, const SavedMatrix& saved) {
  // Some operations keep rows whole, and so leave blocks that are larger than the block size.
  const Index cells = saved.layout.rows.longest() * saved.layout.cols.longest();
  const bool keeps =
      engine.settings().block_bytes >= contents.block_bytes && std::in_range<int>(cells);
  return keeps ? saved.layout : fitted(engine, saved.type, saved.layout);
}

}  // namespace

Handle load_dense(const EnginePtr& engine, const Reader& reader, const SavedMatrix& saved) {
  const Layout layout = layout_for(*engine, reader.contents(), saved);
  NewMatrix matrix(engine, saved.type, layout);
  agree(*engine, loading, [&](device::Packer& /*nothing*/) {
    for (Index source = 0; source < saved.layout.block_count(); ++source) {
      const Rect whole = saved.layout.block(source);
      Window window(reader, saved, source);
      layout.for_each_part(whole, [&](Index block, const Rect& rect) {
        if (matrix.owner_of(block) != engine->rank()) return;
        if (rect != whole) return matrix.write(block, writer_of(window.rows(rect.rows), rect));
        matrix.write(block, [&](std::size_t offset, std::span<std::byte> bytes) {
          reader.read(saved, saved.cells[source], offset, bytes);
        });
      });
    }
  });
  return matrix.finish();
}

}  // namespace spillway::runtime::checkpoint
