#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "runtime/io/files/csv/layout.hpp"
#include "runtime/io/files/csv/row_index.hpp"
#include "runtime/io/files/formats.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::files {
namespace {

class CsvSource final : public DenseSource {
 public:
  CsvSource(std::unique_ptr<TextFile> file, const ReadOptions& options, ElementType type,
            const Share& share)
      : file_(std::move(file)), type_(type) {
    run_on_all_parts(share, [&] { layout_ = detect_layout(*file_, options); });
    landmarks_ = index_rows(*file_, layout_, share);
    run_on_all_parts(share, [&] { refuse_impossible_shape(); });
  }

  [[nodiscard]] Index rows() const override { return landmarks_.back().row; }
  [[nodiscard]] Index cols() const override { return layout_.cols; }
  [[nodiscard]] bool reads_whole_rows() const override { return true; }

  void read(Index row_begin, Index row_end, Index col_begin, Index col_end,
            std::byte* to) override {
    if (row_begin < 0 || row_end > rows() || col_begin != 0 || col_end != cols()) {
      throw std::logic_error{"a CSV file is read in whole rows that it has"};
    }
    if (row_begin >= row_end) return;
    const auto first = std::ranges::upper_bound(landmarks_, row_begin, {}, &Landmark::row) - 1;
    const auto last = std::ranges::lower_bound(landmarks_, row_end, {}, &Landmark::row);
    const Landmark start = resume_.row > first->row && resume_.row <= row_begin ? resume_ : *first;
    run_tasks(static_cast<std::size_t>(last - first), [&](std::size_t i) {
      const auto piece = first + static_cast<std::ptrdiff_t>(i);
      const Landmark stop =
          parse_rows(i == 0 ? start : *piece, piece[1], row_begin, row_end, to, row_bytes());
      if (piece + 1 == last) resume_ = stop;
    });
  }

 private:
  [[nodiscard]] std::size_t row_bytes() const {
    return static_cast<std::size_t>(layout_.cols) * size_of(type_);
  }

  // Each cell takes a byte at least. With fewer bytes some line is short: report it, before the
  // caller allocates what a wide first line suggests.
  void refuse_impossible_shape() const {
    const Index count = landmarks_.back().row;
    if (static_cast<Offset>(count) <= (file_->end() + 1) / layout_.targets.size()) return;
    std::vector<std::byte> row(row_bytes());
    for (std::size_t i = 0; i + 1 < landmarks_.size(); ++i) {
      parse_rows(landmarks_[i], landmarks_[i + 1], 0, count, row.data(), 0);
    }
  }

  // Parses the wanted rows between two landmarks, and returns where it stopped.
  Landmark parse_rows(Landmark from, Landmark until, Index row_begin, Index row_end, std::byte* to,
                      std::size_t stride_bytes) const {
    if (until.offset - from.offset > max_line_bytes + 2 * file_->chunk_bytes()) {
      file_->fail(from.offset, 0,
                  "a record here or soon after is longer than 1 GiB; a quote may never be closed");
    }
    const Passage passage = file_->lines(from.offset, until.offset);
    std::string_view text = passage.text();
    Index row = from.row;
    for (const Index stop = std::min(until.row, row_end); row < stop;) {
      if (text.empty()) file_->fail("changed while it was read");
      const LineKind kind = layout_.kind_of_first(text);
      const bool is_row = kind == LineKind::row || kind == LineKind::empty_row;
      if (is_row && row >= row_begin) {
        if (kind == LineKind::empty_row && !layout_.skip_empty_rows)
          refuse_empty_row(passage, text);
        parse_row(passage, text, to + static_cast<std::size_t>(row - row_begin) * stride_bytes);
      } else {
        layout_.skip(text, kind);
      }
      if (is_row) ++row;
    }
    return {passage.offset_of(text.data()), row};
  }

  // Spreadsheets write an empty row this way, and pandas and pyarrow a row of missing values.
  [[noreturn]] void refuse_empty_row(const Passage& passage, std::string_view text) const {
    passage.fail(text.data(), 0,
                 fmt::format("the line {}; set ReadOptions::skip_empty_rows to true if it is an "
                             "empty row, or to false if its cells are missing values",
                             layout_.targets.size() == 1 ? "is blank" : "holds only separators"));
  }

  void parse_row(const Passage& passage, std::string_view& text, std::byte* row) const {
    // Copies, since the compiler must assume that storing bytes changes any member.
    const std::span<const Index> targets = layout_.targets;
    const ElementType type = type_;
    const char decimal_mark = layout_.decimal_mark;
    CellReader cells(text, layout_.separator);
    std::size_t column = 0;
    for (; !cells.done(); ++column) {
      const Index target = column < targets.size() ? targets[column] : CsvLayout::left_out;
      std::byte* const to =
          target < 0 ? nullptr : row + static_cast<std::size_t>(target) * size_of(type);
      if (to != nullptr && cells.next_number(decimal_mark, type, to)) continue;
      const char* const where = cells.rest().data();
      const std::string flaw = store(cells.next(), target, to);
      if (!flaw.empty()) passage.fail(where, column, flaw);
    }
    if (column != targets.size()) {
      passage.fail(text.data(), std::min(column, targets.size()), describe_width(column));
    }
    text = cells.rest();
  }

  // Returns what is wrong with the cell, if anything.
  std::string store(const Cell& cell, Index target, std::byte* to) const {
    if (cell.quoting != Quoting::sound) return std::string(describe(cell.quoting));
    if (target == CsvLayout::must_be_empty && !cell.text.empty()) {
      return excerpt(cell.text) + " is in a column without a name that is empty in the first " +
             "rows; say whether to read it with ReadOptions::columns";
    }
    if (target < 0) return {};
    std::string_view text = cell.text;
    if (const std::optional<bool> truth = truth_of(text)) text = *truth ? "1" : "0";
    const Parsed parsed = parse_number(text, layout_.decimal_mark, type_, to);
    if (parsed == Parsed::number) return {};
    if (parsed == Parsed::missing && kernels::is_real_type(type_)) return {};
    const std::string shown = cell.text.empty() ? "an empty cell" : excerpt(cell.text);
    const std::string message = describe_failure(shown, parsed, type_);
    return parsed == Parsed::not_a_number
               ? message + std::string(describe_notation(cell.text)) + advise(cell.text)
               : message;
  }

  [[nodiscard]] std::string advise(std::string_view text) const {
    if (classify(text, layout_.decimal_mark == '.' ? ',' : '.') == Parsed::number) {
      return fmt::format(
          " in a file whose decimal mark is '{}'; use no thousands marks and one decimal mark, "
          "which ReadOptions::decimal_mark can state",
          layout_.decimal_mark);
    }
    if (layout_.targets.size() == 1 && text.find_first_of(" \t,;|:") != std::string_view::npos) {
      return "; if it is several, set ReadOptions::separator";
    }
    return "; ReadOptions::columns leaves out columns of text, and ReadOptions::skip_rows lines "
           "above the table";
  }

  [[nodiscard]] std::string describe_width(std::size_t cells) const {
    return fmt::format(
        "the line has {} cell{} and the {} has {}; if {} is not the separator, set "
        "ReadOptions::separator, and if the table starts lower, ReadOptions::skip_rows",
        cells, cells == 1 ? "" : "s", layout_.width_from, layout_.targets.size(),
        layout_.separator == '\t' ? "a tab" : excerpt({&layout_.separator, 1}));
  }

  std::unique_ptr<TextFile> file_;
  ElementType type_;
  CsvLayout layout_;
  std::vector<Landmark> landmarks_;
  Landmark resume_;  // Where the last call ended, so that short bands do not rescan a chunk.
};

}  // namespace

std::unique_ptr<DenseSource> open_csv(std::unique_ptr<TextFile> file, const ReadOptions& options,
                                      ElementType type, const Share& share) {
  return std::make_unique<CsvSource>(std::move(file), options, type, share);
}

}  // namespace spillway::files
