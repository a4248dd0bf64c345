// A checkpoint's header and index, as docs/checkpoints.md defines them. Files outlive releases, so
// a change to what is written needs a new version, and the reader must keep the old ones.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <spillway/detail/frame.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/types/elements.hpp"
#include "runtime/graph/sparse_layout.hpp"
#include "runtime/io/files/file.hpp"

namespace spillway::runtime::checkpoint {

using detail::ElementType;
using files::Offset;

inline constexpr std::string_view magic = "\x89SpillwayCkpt\r\n\x1a";

/// Each run of this many bytes of a piece has a checksum.
inline constexpr std::size_t chunk_bytes = std::size_t{1} << 20U;

[[nodiscard]] std::uint64_t checksum_of(std::span<const std::byte> bytes);

/// A run of the file's bytes: a dense block, or the positions or the values of a sparse tile.
struct Piece {
  Offset offset = 0;  ///< From `Contents::data_offset`.
  std::size_t size_bytes = 0;
  std::size_t first_chunk = 0;  ///< In `Contents::checksums`.

  [[nodiscard]] std::size_t chunks() const { return (size_bytes + chunk_bytes - 1) / chunk_bytes; }
};

/// Which cells are stored, in one or more sparse matrices.
struct SavedPattern {
  Index rows = 0;
  SparseLayout layout;
  /// For each tile, the ascending numbers of its stored cells, counted row by row within it.
  std::vector<Piece> positions{};
};

struct SavedMatrix {
  std::string name;
  ElementType type{};
  bool transposed = false;
  std::optional<std::size_t> pattern{};  ///< If it is sparse.
  Layout layout{Cuts(0), Cuts(0)};       ///< If it is dense.
  std::vector<Piece> cells{};            ///< For each block or tile.
  std::optional<detail::Frame> frame{};  ///< If it is an array that is not just that matrix.
};

struct Contents {
  /// Of pieces. No two share a page of any common size, since NFS clients write whole pages back,
  /// and those of two ranks would overwrite each other.
  std::size_t alignment_bytes = std::size_t{1} << 16U;
  std::size_t block_bytes = 0;  ///< The block size of the runtime that saved it.
  std::vector<SavedPattern> patterns;
  std::vector<SavedMatrix> matrices;

  Offset data_offset = 0;
  Offset file_bytes = 0;
  std::vector<std::uint64_t> checksums;
  /// Of a file that has been read. It covers the index, and through that every cell.
  std::uint64_t identity = 0;
};

/// Gives the patterns and matrices their pieces, and makes room for the checksums.
/// @throws ArgumentError if the index would be too large to read back.
void place_pieces(Contents& contents);

/// The header and the index, with which the file starts, in the first version that can hold them.
[[nodiscard]] std::string encode(const Contents& contents);

/// Whatever the file holds, the result is consistent, its pieces lie within the file, and it takes
/// memory in proportion to the index. @throws FileError
[[nodiscard]] Contents decode(const files::File& file);

}  // namespace spillway::runtime::checkpoint
