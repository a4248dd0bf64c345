#include "runtime/io/files/entries/market_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <string>

#include "runtime/io/files/entries/words.hpp"
#include "runtime/io/files/formats.hpp"

namespace spillway::files {
namespace {

constexpr Offset step_bytes = 4096;

std::string take_keyword(Words& words, std::initializer_list<std::string_view> allowed) {
  words.has_word();
  const std::string_view word = words.peek();
  std::string keyword = to_lower(word);
  if (keyword == "complex") words.fail("complex matrices are not supported");
  if (std::ranges::find(allowed, keyword) == allowed.end()) {
    words.fail(
        fmt::format("the banner has {} in place of {}", excerpt(word), fmt::join(allowed, " or ")));
  }
  words.move_to(word.data() + word.size());
  return keyword;
}

// Calls `read` on the first line from `from` on that holds a word, and returns where the next
// starts.
template <class Read>
Offset read_line(const TextFile& file, Offset from, char comment_mark, std::string_view if_none,
                 Read read) {
  for (; from < file.end(); from += step_bytes) {
    const Passage passage = file.lines(from, from + step_bytes);
    if (Words words(passage, comment_mark); words.next_line()) {
      read(words);
      return words.after_line();
    }
  }
  file.fail(if_none);
}

void read_banner(Words& words, MarketHeader& header) {
  const std::string_view first = words.peek();
  if (const std::string word = to_lower(first);
      word != "%%matrixmarket" && word != "%matrixmarket") {
    words.fail(fmt::format("a Matrix Market file starts with %%MatrixMarket, not {}",
                           excerpt(words.rest_of_line())));
  }
  words.move_to(first.data() + first.size());
  take_keyword(words, {"matrix"});
  header.is_array = take_keyword(words, {"coordinate", "array"}) == "array";
  const std::string field =
      take_keyword(words, {"real", "double", "integer", "unsigned-integer", "pattern"});
  header.is_pattern = field == "pattern";
  if (field == "integer") header.type = ElementType::int64;
  if (field == "unsigned-integer") header.type = ElementType::uint64;
  if (header.is_array && header.is_pattern) words.fail("an array cannot be a pattern");
  const std::string symmetry =
      take_keyword(words, {"general", "symmetric", "skew-symmetric", "hermitian"});
  if (symmetry != "general") {
    header.symmetry = symmetry == "skew-symmetric" ? Symmetry::skew : Symmetry::symmetric;
  }
}

void read_sizes(Words& words, MarketHeader& header) {
  header.rows = words.take_integer("the number of rows", 0, max_extent);
  header.cols = words.take_integer("the number of columns", 0, max_extent);
  if (header.symmetry != Symmetry::general && header.rows != header.cols) {
    words.fail(fmt::format("a matrix with a symmetry must be square, not {} x {}", header.rows,
                           header.cols));
  }
  if (header.is_array) {
    header.entries = header.values_before(header.cols);
  } else {
    header.entries =
        words.take_integer("the number of entries", 0, std::numeric_limits<Index>::max());
  }
  if (words.has_word()) words.fail(excerpt(words.peek()) + " follows the sizes");
}

}  // namespace

Index MarketHeader::values_before(Index col) const {
  if (symmetry == Symmetry::general) return col * rows;
  const Index first_length = symmetry == Symmetry::skew ? rows - 1 : rows;
  return col * first_length - col * (col - 1) / 2;
}

MarketHeader read_market_header(const TextFile& file) {
  MarketHeader header;
  // The banner looks like a comment, so nothing starts one yet.
  const Offset comments = read_line(file, file.begin(), '\n', "is empty",
                                    [&](Words& words) { read_banner(words, header); });
  header.body = read_line(file, comments, '%', "is truncated: it ends before the line of sizes",
                          [&](Words& words) { read_sizes(words, header); });
  return header;
}

}  // namespace spillway::files
