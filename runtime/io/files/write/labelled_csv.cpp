// CSV with a table's names and labels.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <spillway/errors.hpp>

#include "kernels/types/dispatch.hpp"
#include "runtime/io/files/csv/text_cells.hpp"
#include "runtime/io/files/utf8.hpp"
#include "runtime/io/files/write/band_sink.hpp"

namespace spillway::files {
namespace {

// A reader takes a NUL for a sign of a binary file, and a "\r" alone for the end of a line.
void check_text(std::string_view text, std::string_view name) {
  bool has_lone_return = false;
  for (auto at = text.find('\r'); at != text.npos; at = text.find('\r', at + 1)) {
    has_lone_return = has_lone_return || !text.substr(at).starts_with("\r\n");
  }
  if (is_utf8(text) && !has_lone_return && text.find('\0') == text.npos) return;
  throw ArgumentError{fmt::format(
      "write: {} in the column {} would not read back; text must be UTF-8, with no NUL and no "
      "carriage return without a line feed",
      excerpt(text), excerpt_of_name(name))};
}

class LabelledCsvSink final : public BandSink {
 public:
  LabelledCsvSink(const Outgoing& outgoing, const WriteOptions& options, char separator)
      : BandSink(outgoing), names_(options.header), labels_(names_.size()), separator_(separator) {
    bool is_ascii = true;
    const auto spell = [&](std::size_t col, const std::string& text, TextRole role) {
      check_text(text, names_[col]);
      is_ascii = is_ascii && std::ranges::none_of(text, is_beyond_ascii);
      return spell_text(text, role);
    };
    std::string header;
    for (std::size_t col = 0; col < names_.size(); ++col) {
      header += spell(col, names_[col], TextRole::name) + separator;
      std::size_t longest = number_bytes;
      for (const std::string& label : options.labels[col]) {
        labels_[col].push_back(spell(col, label, TextRole::label));
        longest = std::max(longest, labels_[col].back().size());
      }
      row_bytes_ += longest;
    }
    header.back() = '\n';
    // Without the mark, Excel reads the file in the system's code page.
    if (!is_ascii) output().file().append(byte_order_mark);
    output().file().append(header);
  }

 private:
  static constexpr std::size_t number_bytes = 24;

  void put_dense(Index first_row, Index row_count, const std::byte* cells) override {
    const Index step = std::max<Index>(1, task_cells * number_bytes / row_bytes_);
    put_text(row_count, step, [&](Index begin, Index end, std::string& text) {
      for (Index row = begin; row < end; ++row) {
        append_row(first_row + row, cells + row * matrix().cols * cell_bytes(), text);
      }
    });
  }

  void append_row(Index row, const std::byte* cell, std::string& text) const {
    const std::size_t start = text.size();
    for (std::size_t col = 0; col < names_.size(); ++col, cell += cell_bytes()) {
      const double value = kernels::with_any_type(matrix().type, [&](auto typed) {
        std::memcpy(&typed, cell, sizeof typed);
        return static_cast<double>(typed);
      });
      if (std::isnan(value)) {
        // Neither an empty cell between blanks nor an empty row reads back.
        const bool is_empty_row = col + 1 == names_.size() && text.size() == start + col;
        if (separator_ == ' ' || is_empty_row) text += "NA";
      } else if (labels_[col].empty()) {
        append_number(text, matrix().type, cell);
      } else {
        text += label_for(value, row, col);
      }
      text += separator_;
    }
    text.back() = '\n';
  }

  [[nodiscard]] const std::string& label_for(double value, Index row, std::size_t col) const {
    const std::vector<std::string>& labels = labels_[col];
    if (value >= 0 && value < static_cast<double>(labels.size()) && value == std::trunc(value)) {
      return labels[static_cast<std::size_t>(value)];
    }
    throw ArgumentError{
        fmt::format("write: row {} holds {} in the column {}, whose labels are numbered 0 to {}",
                    row, value, excerpt_of_name(names_[col]), labels.size() - 1)};
  }

  std::vector<std::string> names_;
  std::vector<std::vector<std::string>> labels_;  // As cells.
  char separator_;
  std::size_t row_bytes_ = 0;  // About the most that a row takes.
};

}  // namespace

std::unique_ptr<Sink> create_labelled_csv(const Outgoing& matrix, const WriteOptions& options,
                                          char separator) {
  if (std::ssize(options.labels) != matrix.cols || options.header.empty()) {
    throw ArgumentError{
        fmt::format("write: there are {} names and {} lists of labels for {} columns",
                    options.header.size(), options.labels.size(), matrix.cols)};
  }
  return std::make_unique<LabelledCsvSink>(matrix, options, separator);
}

}  // namespace spillway::files
