#include <fmt/format.h>

#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "kernels/types/dispatch.hpp"
#include "runtime/io/files/entries/line_source.hpp"
#include "runtime/io/files/entries/market_header.hpp"
#include "runtime/io/files/formats.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::files {
namespace {

class MarketSource final : public LineSource {
 public:
  MarketSource(std::unique_ptr<TextFile> text, const MarketHeader& header, bool may_be_cut,
               ElementType element_type, const Share& share)
      : LineSource(std::move(text), header.body, '%', element_type, share), header_(header) {
    kernels::with_any_type(type(), [&]<class T>(T) {
      const T one = 1;
      std::memcpy(one_.data(), &one, sizeof one);
    });
    // Coordinates need no counting pass, but a file that looks truncated gets one, so that it is
    // refused at once and for that reason. The shortest entry is "1 1\n".
    const bool cannot_fit = static_cast<Offset>(header.entries) > (file().end() - header.body) / 4;
    if (header.is_array || cannot_fit || may_be_cut) check_total(take_census().lines);
  }

  [[nodiscard]] Index rows() const override { return header_.rows; }
  [[nodiscard]] Index cols() const override { return header_.cols; }
  [[nodiscard]] bool prefers_dense() const override { return header_.is_array; }

 private:
  Index parse(Words& words, Index lines_before, std::vector<Entry>& entries) const override {
    return header_.is_array ? parse_array(words, lines_before, entries)
                            : parse_coordinates(words, entries);
  }

  void check_total(Index lines) const override {
    if (lines == header_.entries) return;
    file().fail(fmt::format("{}the header promises {} entries, and the file holds {}",
                            lines < header_.entries ? "is truncated: " : "", header_.entries,
                            lines));
  }

  Index parse_coordinates(Words& words, std::vector<Entry>& entries) const {
    Index lines = 0;
    for (; words.next_line(); ++lines) {
      const Index row = words.take_integer("the row", 1, header_.rows) - 1;
      const Index col = words.take_integer("the column", 1, header_.cols) - 1;
      take_entry(words, row, col, entries);
    }
    return lines;
  }

  [[nodiscard]] Index first_row_of(Index col) const {
    if (header_.symmetry == Symmetry::general) return 0;
    return header_.symmetry == Symmetry::skew ? col + 1 : col;
  }

  [[nodiscard]] Index column_of(Index position) const {
    Index low = 0;
    for (Index high = header_.cols; high - low > 1;) {
      const Index middle = low + (high - low) / 2;
      (header_.values_before(middle) <= position ? low : high) = middle;
    }
    return low;
  }

  Index parse_array(Words& words, Index lines_before, std::vector<Entry>& entries) const {
    Index col = column_of(lines_before);
    Index row = first_row_of(col) + lines_before - header_.values_before(col);
    Index lines = 0;
    for (; words.next_line(); ++lines) {
      if (lines_before + lines >= header_.entries) file().fail("changed while it was read");
      take_entry(words, row, col, entries);
      if (++row == header_.rows) row = first_row_of(++col);
    }
    return lines;
  }

  void take_entry(Words& words, Index row, Index col, std::vector<Entry>& entries) const {
    Entry& entry = entries.emplace_back();
    entry.row = row;
    entry.col = col;
    entry.value = one_;
    if (!header_.is_pattern) {
      words.has_word();
      words.take_value(type(), entry.value);
    }
    if (words.has_word()) words.fail(excerpt(words.peek()) + " follows a complete entry");
    if (header_.symmetry == Symmetry::general) return;
    const Value mirrored = header_.symmetry == Symmetry::skew ? negated(words, entry) : entry.value;
    if (row != col) entries.push_back({col, row, mirrored});
  }

  [[nodiscard]] Value negated(const Words& words, const Entry& entry) const {
    return kernels::with_any_type(type(), [&]<class T>(T number) {
      std::memcpy(&number, entry.value.data(), sizeof number);
      if (entry.row == entry.col && number != 0) {
        words.fail("the diagonal of a skew-symmetric matrix must be zero");
      }
      if constexpr (std::is_integral_v<T>) {
        if (std::is_signed_v<T> ? number == std::numeric_limits<T>::lowest() : number != 0) {
          words.fail(describe_failure("the value's negative", Parsed::out_of_range, type()));
        }
      }
      if constexpr (!std::is_unsigned_v<T>) number = static_cast<T>(-number);
      Value result{};
      std::memcpy(result.data(), &number, sizeof number);
      return result;
    });
  }

  MarketHeader header_;
  Value one_{};
};

}  // namespace

std::unique_ptr<SparseSource> open_matrix_market(std::unique_ptr<TextFile> file,
                                                 std::optional<ElementType> type,
                                                 const Share& share) {
  MarketHeader header;
  bool may_be_cut = false;
  run_on_all_parts(share, [&] {
    header = read_market_header(*file);
    may_be_cut = !file->ends_with_line_break();
  });
  return std::make_unique<MarketSource>(std::move(file), header, may_be_cut,
                                        type.value_or(header.type), share);
}

}  // namespace spillway::files
