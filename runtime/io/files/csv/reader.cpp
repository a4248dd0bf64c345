#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>

#include "kernels/types/dispatch.hpp"
#include "runtime/io/files/csv/label_survey.hpp"
#include "runtime/io/files/csv/layout.hpp"
#include "runtime/io/files/csv/record.hpp"
#include "runtime/io/files/csv/row_index.hpp"
#include "runtime/io/files/formats.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::files {
namespace {

class CsvSource final : public DenseSource {
 public:
  CsvSource(std::unique_ptr<TextFile> file, const ReadOptions& options, ElementType type,
            const Share& share, Wanted wanted)
      : file_(std::move(file)), type_(type) {
    run_on_all_parts(share, [&] { layout_ = detect_layout(*file_, options, wanted); });
    LabelSurvey survey(*file_, layout_, share, options.max_labels, type);
    LandmarkVisitor visit;
    if (survey.is_needed()) visit = [&](std::span<const Landmark> wave) { survey.add(wave); };
    landmarks_ = index_rows(*file_, layout_, share, visit);
    categories_ = survey.finish(landmarks_);
    run_on_all_parts(share, [&] { refuse_impossible_shape(); });
  }

  [[nodiscard]] ElementType type() const override { return type_; }
  [[nodiscard]] Index rows() const override { return landmarks_.back().row; }
  [[nodiscard]] Index cols() const override { return layout_.cols; }
  [[nodiscard]] bool reads_whole_rows() const override { return true; }

  [[nodiscard]] Captions captions() const override {
    Captions captions{layout_.names, {}};
    for (const std::optional<Categories>& column : categories_) {
      captions.labels.push_back(column ? column->labels : std::vector<std::string>{});
    }
    return captions;
  }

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
    const Passage passage = load_rows(*file_, from, until);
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
    const std::span<const std::optional<Categories>> categories = categories_;
    const bool numbers_are_values = layout_.gaps.stated.empty();
    CellReader cells(text, layout_.separator);
    std::size_t column = 0;
    bool is_surveyed = true;
    for (; !cells.done(); ++column) {
      const Index target = column < targets.size() ? targets[column] : CsvLayout::left_out;
      std::byte* const to =
          target < 0 ? nullptr : row + static_cast<std::size_t>(target) * size_of(type);
      const bool is_plain = to != nullptr && numbers_are_values &&
                            (categories.empty() || !categories[static_cast<std::size_t>(target)]);
      if (is_plain && cells.next_number(decimal_mark, type, to)) continue;
      const char* const where = cells.rest().data();
      const Cell cell = cells.next();
      const std::string flaw = store(cell, target, to, is_surveyed);
      if (flaw.empty()) continue;
      // The survey has passed over ragged rows, so their words say nothing of a column.
      const bool may_be_label =
          cell.quoting == Quoting::sound && target >= 0 && layout_.may_hold_text(target);
      if (!may_be_label || Record(text, layout_.separator).size() == targets.size()) {
        passage.fail(where, column, flaw);
      }
    }
    if (column != targets.size()) {
      passage.fail(text.data(), std::min(column, targets.size()), describe_width(column));
    }
    // Last, since the survey passes over a row that has any of the other flaws.
    if (!is_surveyed) file_->fail("changed while it was read");
    text = cells.rest();
  }

  // Returns what is wrong with the cell, if anything.
  std::string store(const Cell& cell, Index target, std::byte* to, bool& is_surveyed) const {
    if (cell.quoting != Quoting::sound) return std::string(describe(cell.quoting));
    if (target == CsvLayout::must_be_empty && !cell.text.empty()) {
      return excerpt(cell.text) + " is in a column without a name that is empty in the first " +
             "rows; say whether to read it with ReadOptions::columns";
    }
    if (target < 0) return {};
    const auto col = static_cast<std::size_t>(target);
    const bool holds_text = !categories_.empty() && categories_[col];
    if (holds_text && !layout_.gaps.holds(cell)) {
      is_surveyed = store_label(cell, *categories_[col], to) && is_surveyed;
      return {};
    }
    std::string_view text = holds_text || layout_.gaps.is_stated(cell) ? "" : cell.text;
    if (const std::optional<bool> truth = truth_of(text)) text = *truth ? "1" : "0";
    const Parsed parsed = parse_number(text, layout_.decimal_mark, type_, to);
    if (parsed == Parsed::number) return {};
    if (parsed == Parsed::missing && kernels::is_real_type(type_)) return {};
    const std::string shown = cell.text.empty() ? "an empty cell" : excerpt(cell.text);
    const std::string message = describe_failure(shown, parsed, type_);
    return parsed == Parsed::not_a_number
               ? message + std::string(describe_notation(cell.text)) + advise(cell.text, col)
               : message;
  }

  // Returns false if the label is unknown.
  bool store_label(const Cell& cell, const Categories& categories, std::byte* to) const {
    std::string buffer;
    const auto found = categories.numbers.find(spelling_of(cell, buffer));
    if (found == categories.numbers.end()) return false;
    kernels::with_any_type(type_, [&]<class T>(T) {
      const auto number = static_cast<T>(found->second);
      std::memcpy(to, &number, sizeof number);
    });
    return true;
  }

  [[nodiscard]] std::string advise(std::string_view text, std::size_t col) const {
    if (classify(text, layout_.decimal_mark == '.' ? ',' : '.') == Parsed::number) {
      return fmt::format(
          " in a file whose decimal mark is '{}'; use no thousands marks and one decimal mark, "
          "which ReadOptions::decimal_mark can state",
          layout_.decimal_mark);
    }
    if (layout_.targets.size() == 1 && text.find_first_of(" \t,;|:") != std::string_view::npos) {
      return "; if it is several, set ReadOptions::separator";
    }
    if (layout_.names.empty()) {
      return "; read_table reads columns of text, ReadOptions::columns leaves them out, and "
             "ReadOptions::skip_rows lines above the table";
    }
    return fmt::format(
        ", but the column {} seems to hold numbers; if they are labels, list it in "
        "ReadOptions::text_columns, if this marks a gap, list it in ReadOptions::missing, and if "
        "the table starts lower, set ReadOptions::skip_rows",
        excerpt_of_name(layout_.names[col]));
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
  std::vector<std::optional<Categories>> categories_;  // For each column of a table.
  Landmark resume_;  // Where the last call ended, so that short bands do not rescan a chunk.
};

}  // namespace

std::unique_ptr<DenseSource> open_csv(std::unique_ptr<TextFile> file, const ReadOptions& options,
                                      ElementType type, const Share& share, Wanted wanted) {
  return std::make_unique<CsvSource>(std::move(file), options, type, share, wanted);
}

}  // namespace spillway::files
