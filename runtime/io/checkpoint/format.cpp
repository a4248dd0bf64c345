#include "runtime/io/checkpoint/format.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <set>
#include <spillway/errors.hpp>
#include <stdexcept>
#include <utility>

namespace spillway::runtime::checkpoint {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are written as they lie");
static_assert(XXH_VERSION_NUMBER >= 800, "XXH3 had other values before xxHash 0.8");

using Word = std::uint64_t;

constexpr Word latest_version = 2;
constexpr Index most_cells = Index{1} << 59U;
constexpr std::size_t most_index_bytes = std::size_t{1} << 30U;
constexpr std::size_t most_alignment_bytes = std::size_t{1} << 30U;
constexpr std::size_t header_bytes = 64;
/// A type's code is its place here.
constexpr std::array types{ElementType::float32, ElementType::float64, ElementType::int64,
                           ElementType::boolean, ElementType::int8,    ElementType::int16,
                           ElementType::int32,   ElementType::uint8,   ElementType::uint16,
                           ElementType::uint32,  ElementType::uint64,  ElementType::float16,
                           ElementType::bfloat16};
static_assert(types.size() == kernels::type_table.size(), "each type needs a code in the format");

/// Version 1 has only the first of them.
constexpr Index types_in_version_1 = 3;

Index code_of(ElementType type) { return std::ranges::find(types, type) - types.begin(); }

/// Earlier releases can then read whatever they could have written.
Word version_for(const Contents& contents) {
  const auto needs_2 = [](const SavedMatrix& matrix) {
    return matrix.frame || code_of(matrix.type) >= types_in_version_1;
  };
  return std::ranges::any_of(contents.matrices, needs_2) ? 2 : 1;
}

/// Whether the axes that move along one side of a matrix reach its end, and no position twice.
bool spans_side(std::vector<detail::Dimension> axes, Index detail::Dimension::* side,
                Index length) {
  std::ranges::sort(axes, {}, side);
  Index reach = 0;
  for (const detail::Dimension& axis : axes) {
    if (axis.*side == 0) continue;
    if (axis.*side <= reach || axis.extent - 1 > (length - 1 - reach) / (axis.*side)) return false;
    reach += (axis.extent - 1) * (axis.*side);
  }
  return reach == length - 1;
}

bool fits(const detail::Frame& frame, const SavedMatrix& matrix) {
  const std::vector axes(frame.axes.begin(), frame.axes.begin() + frame.count);
  const bool is_empty = std::ranges::count(axes, 0, &detail::Dimension::extent) > 0;
  Index cells = 1;
  for (const auto [extent, rows, cols] : axes) {
    const int sides = (rows != 0 ? 1 : 0) + (cols != 0 ? 1 : 0);
    if (extent > most_cells / cells || sides > (is_empty || extent == 1 ? 0 : 1)) return false;
    cells *= std::max<Index>(extent, 1);
  }
  if (matrix.pattern || matrix.transposed) return false;
  if (is_empty) return matrix.layout.cells() == 0;
  return spans_side(axes, &detail::Dimension::rows, matrix.layout.rows.extent()) &&
         spans_side(axes, &detail::Dimension::cols, matrix.layout.cols.extent());
}

Word checksum_of_text(std::string_view text) { return checksum_of(std::as_bytes(std::span(text))); }

Offset aligned(Offset offset, std::size_t alignment_bytes) {
  return (offset + alignment_bytes - 1) / alignment_bytes * alignment_bytes;
}

/// Lays the pieces out, one after the other. False as soon as they would pass either limit.
bool place_within(Contents& contents, Offset most_bytes, std::size_t most_chunks) {
  Offset end = 0;
  std::size_t chunks = 0;
  const auto add = [&](std::vector<Piece>& pieces, Index count, std::size_t item_bytes) {
    const Piece& piece = pieces.emplace_back(
        Piece{aligned(end, contents.alignment_bytes), count * item_bytes, chunks});
    end = piece.offset + piece.size_bytes;
    chunks += piece.chunks();
    return end <= most_bytes && chunks <= most_chunks;
  };
  for (SavedPattern& pattern : contents.patterns) {
    for (const SparseTile& tile : pattern.layout.tiles) {
      if (!add(pattern.positions, tile.count, sizeof(Word))) return false;
    }
  }
  for (SavedMatrix& matrix : contents.matrices) {
    const std::size_t cell_bytes = kernels::size_of(matrix.type);
    if (matrix.pattern) {
      for (const SparseTile& tile : contents.patterns[*matrix.pattern].layout.tiles) {
        if (!add(matrix.cells, tile.count, cell_bytes)) return false;
      }
    } else {
      for (Index block = 0; block < matrix.layout.block_count(); ++block) {
        if (!add(matrix.cells, matrix.layout.block(block).cells(), cell_bytes)) return false;
      }
    }
  }
  contents.checksums.resize(chunks);
  contents.file_bytes = end;
  return true;
}

/// Moves the pieces, which `place_within` has laid out from 0, behind the index.
void place_index(Contents& contents, std::size_t index_bytes) {
  const Offset index_end = header_bytes + index_bytes;
  contents.data_offset =
      contents.checksums.empty() ? index_end : aligned(index_end, contents.alignment_bytes);
  contents.file_bytes += contents.data_offset;
}

template <class... Numbers>
void put(std::string& to, Numbers... numbers) {
  const std::array words{static_cast<Word>(numbers)...};
  to.append(reinterpret_cast<const char*>(words.data()), sizeof(words));
}

void put_cuts(std::string& to, const Cuts& cuts) {
  // Carried on far enough, they show their step and phase even if no part is a whole step long.
  const Cuts endless = cuts.slice({0, 4 * most_cells});
  put(to, cuts.extent(), endless.longest(), endless.longest() - endless[0].size());
}

void put_frame(std::string& to, const SavedMatrix& matrix) {
  put(to, matrix.frame.has_value());
  if (!matrix.frame) return;
  const detail::Frame& frame = *matrix.frame;
  if (!fits(frame, matrix)) throw std::logic_error{"this array's axes would not load"};
  put(to, frame.count);
  for (const auto [extent, rows, cols] : std::span(frame.axes).first(frame.count)) {
    put(to, extent, rows, cols);
  }
}

std::string index_of(const Contents& contents) {
  const Word version = version_for(contents);
  std::string index;
  put(index, contents.block_bytes, contents.patterns.size());
  for (const SavedPattern& pattern : contents.patterns) {
    const auto& [panels, tiles, memo] = pattern.layout;
    put(index, pattern.rows);
    put_cuts(index, panels);
    put(index, tiles.size());
    for (const SparseTile& tile : tiles) {
      const Rect& rect = tile.rect;
      put(index, panels.find(rect.cols.begin), rect.rows.begin, rect.rows.size(), tile.count);
    }
  }
  put(index, contents.matrices.size());
  for (const SavedMatrix& matrix : contents.matrices) {
    put(index, matrix.name.size());
    index += matrix.name;
    put(index, code_of(matrix.type), matrix.transposed, matrix.pattern.has_value());
    if (matrix.pattern) {
      put(index, *matrix.pattern);
    } else {
      put_cuts(index, matrix.layout.rows);
      put_cuts(index, matrix.layout.cols);
    }
    if (version >= 2) put_frame(index, matrix);
  }
  for (const Word checksum : contents.checksums) put(index, checksum);
  return index;
}

/// Takes fields from the front of some of a file's bytes, and trusts none.
class Parser {
 public:
  Parser(const files::File& file, std::string_view bytes) : file_(&file), rest_(bytes) {}

  [[nodiscard]] std::size_t bytes_left() const { return rest_.size(); }

  void require(bool holds, std::string_view otherwise) const {
    if (!holds) file_->fail(fmt::format("is not a valid checkpoint: {}", otherwise));
  }

  std::string_view bytes(std::size_t count) {
    require(count <= rest_.size(), "its index ends too soon");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  Word word() {
    Word value = 0;
    std::memcpy(&value, bytes(sizeof(value)).data(), sizeof(value));
    return value;
  }

  /// `least` is not negative.
  Index number(std::string_view what, Index least, Index most) {
    const Word value = word();
    if (std::cmp_less(value, least) || std::cmp_greater(value, most)) {
      require(false, fmt::format("{} is {}, which is not from {} to {}", what, value, least, most));
    }
    return static_cast<Index>(value);
  }

  Index power_of_two(std::string_view what, Index most) {
    const Index value = number(what, 1, most);
    if (!std::has_single_bit(static_cast<Word>(value))) {
      require(false, fmt::format("{} is {}, which is no power of two", what, value));
    }
    return value;
  }

  /// Of things that each take a word or more.
  Index count(std::string_view what) { return number(what, 0, std::ssize(rest_) / 8); }

  /// `across` is the other extent, if it is known.
  Cuts cuts(Index across) {
    const Index extent = number("an extent", 0, most_cells / std::max<Index>(across, 1));
    const Index step = power_of_two("a step", most_cells);
    return {extent, step, number("a phase", 0, step - 1)};
  }

 private:
  const files::File* file_;
  std::string_view rest_;
};

SavedPattern parse_pattern(Parser& index) {
  SavedPattern pattern{index.number("an extent", 0, most_cells), {}};
  auto& [panels, tiles, memo] = pattern.layout;
  panels = index.cuts(pattern.rows);
  std::pair<Index, Index> last_end{0, 0};
  for (Index left = index.count("a number of tiles"); left > 0; --left) {
    const Index panel = index.number("a tile's panel", 0, panels.count() - 1);
    const Index row = index.number("a tile's first row", 0, pattern.rows - 1);
    const Index height = index.number("a tile's height", 1, pattern.rows - row);
    index.require(std::pair(panel, row) >= last_end, "tiles overlap or are out of order");
    last_end = {panel, row + height};
    const Rect rect{{row, row + height}, panels[panel]};
    tiles.push_back({rect, index.number("a tile's number of entries", 1, rect.cells())});
  }
  return pattern;
}

detail::Frame parse_frame(Parser& index, const SavedMatrix& matrix) {
  detail::Frame frame;
  frame.count = index.number("a number of axes", 0, std::ssize(frame.axes));
  for (auto& [extent, rows, cols] : std::span(frame.axes).first(frame.count)) {
    extent = index.number("an extent", 0, most_cells);
    rows = index.number("an axis's step", 0, most_cells);
    cols = index.number("an axis's step", 0, most_cells);
  }
  index.require(fits(frame, matrix), "an array's axes do not fit its matrix");
  return frame;
}

SavedMatrix parse_matrix(Parser& index, Word version, Index pattern_count) {
  SavedMatrix matrix;
  matrix.name = index.bytes(index.number("a name's length", 1, most_index_bytes));
  const Index type_count = version >= 2 ? std::ssize(types) : types_in_version_1;
  matrix.type = types.at(index.number("an element type", 0, type_count - 1));
  matrix.transposed = index.number("the flag for a transpose", 0, 1) == 1;
  if (index.number("the flag for a sparse matrix", 0, 1) == 1) {
    matrix.pattern = index.number("a pattern's number", 0, pattern_count - 1);
    index.require(kernels::is_working_type(matrix.type), "a sparse matrix has a narrow type");
  } else {
    matrix.layout.rows = index.cuts(0);
    matrix.layout.cols = index.cuts(matrix.layout.rows.extent());
  }
  if (version >= 2 && index.number("the flag for an array", 0, 1) == 1) {
    matrix.frame = parse_frame(index, matrix);
  }
  return matrix;
}

void parse_index(Parser index, Word version, Offset file_bytes, Contents& contents) {
  const std::size_t index_bytes = index.bytes_left();
  contents.block_bytes = index.number("the block size", 1, most_cells);
  for (Index left = index.count("the number of patterns"); left > 0; --left) {
    contents.patterns.push_back(parse_pattern(index));
  }
  std::set<std::string> names;
  for (Index left = index.count("the number of matrices"); left > 0; --left) {
    contents.matrices.push_back(parse_matrix(index, version, std::ssize(contents.patterns)));
    index.require(names.insert(contents.matrices.back().name).second, "a name occurs twice");
  }
  index.require(place_within(contents, file_bytes, index.bytes_left() / sizeof(Word)),
                "its matrices are larger than the file");
  place_index(contents, index_bytes);
  for (Word& checksum : contents.checksums) checksum = index.word();
  index.require(index.bytes_left() == 0 && contents.file_bytes == file_bytes,
                "its matrices do not add up to its size");
}

/// The header, once it is known to be whole. That much is the same in every version.
std::string checked_header(const files::File& file) {
  std::string header = file.head(header_bytes);
  if (!magic.starts_with(std::string_view(header).substr(0, magic.size()))) {
    file.fail("is not a checkpoint");
  }
  if (header.size() < header_bytes) {
    file.fail(fmt::format("is truncated: it has {} bytes, less than a header", header.size()));
  }
  Parser fields(file, header);
  const Word checksum = checksum_of_text(fields.bytes(header_bytes - sizeof(Word)));
  if (fields.word() != checksum) file.fail("is damaged: its header fails its checksum");
  return header;
}

}  // namespace

std::uint64_t checksum_of(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

void place_pieces(Contents& contents) {
  const bool placed =
      place_within(contents, std::numeric_limits<Index>::max(), most_index_bytes / sizeof(Word));
  const std::size_t index_bytes = index_of(contents).size();
  if (!placed || index_bytes > most_index_bytes) {
    throw ArgumentError{"save: the names and the list of blocks take more than 1 GiB"};
  }
  place_index(contents, index_bytes);
}

std::string encode(const Contents& contents) {
  const std::string index = index_of(contents);
  std::string header(magic);
  put(header, version_for(contents), contents.file_bytes, contents.alignment_bytes, index.size(),
      checksum_of_text(index));
  put(header, checksum_of_text(header));
  return header + index;
}

Contents decode(const files::File& file) {
  const std::string header_text = checked_header(file);
  Parser header(file, std::string_view(header_text).substr(magic.size()));
  const Word version = header.word();
  if (version < 1 || version > latest_version) {
    file.fail(fmt::format("is a checkpoint of version {}, but this release reads versions 1 to {}",
                          version, latest_version));
  }
  if (const Word wanted = header.word(); wanted != file.size()) {
    file.fail(fmt::format("is {}: it has {} bytes, but was saved with {}",
                          wanted > file.size() ? "truncated" : "damaged", file.size(), wanted));
  }
  Contents contents;
  contents.alignment_bytes = header.power_of_two("the alignment", most_alignment_bytes);
  const auto room = static_cast<Index>(std::min(most_index_bytes, file.size() - header_bytes));
  std::string index(header.number("the size of its index", 0, room), '\0');
  file.read(header_bytes, index.size(), index.data());
  if (header.word() != checksum_of_text(index)) {
    file.fail("is damaged: its index fails its checksum");
  }
  contents.identity = header.word();
  parse_index({file, index}, version, file.size(), contents);
  return contents;
}

}  // namespace spillway::runtime::checkpoint
