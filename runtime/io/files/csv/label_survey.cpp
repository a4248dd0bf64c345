#include "runtime/io/files/csv/label_survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "device/ranks/message.hpp"
#include "runtime/io/files/parallel.hpp"
#include "runtime/io/files/utf8.hpp"

namespace spillway::files {
namespace {

// Spellings that differ only by a mark are one label.
void number_in_order(Categories& categories) {
  std::vector<std::pair<std::string_view, Index*>> sorted;
  sorted.reserve(categories.numbers.size());
  for (auto& [spelling, number] : categories.numbers) {
    sorted.emplace_back(without_mark(spelling, TextRole::label), &number);
  }
  std::ranges::sort(sorted, {}, [](const auto& entry) { return entry.first; });
  std::vector<std::string>& labels = categories.labels;
  for (const auto& [label, number] : sorted) {
    if (labels.empty() || labels.back() != label) labels.emplace_back(label);
    *number = std::ssize(labels) - 1;
  }
}

// Beside numbers, "-" and "." mark gaps, however many there are.
bool has_only_punctuation(const Categories& categories) {
  const auto is_wordy = [](char c) { return is_letter(c) || is_digit(c) || is_beyond_ascii(c); };
  return std::ranges::none_of(categories.numbers, [&](const auto& entry) {
    return entry.first.starts_with('\'') || std::ranges::any_of(entry.first, is_wordy);
  });
}

}  // namespace

/// What some rows add to the survey: counts, and new spellings in the order in which they come.
class LabelSurvey::Findings {
 public:
  struct Spelling {
    std::size_t column;
    Offset row;
    std::string text;
  };

  explicit Findings(std::span<const Column> columns)
      : counts(columns.size()), columns_(columns), seen_(columns.size()) {}

  [[nodiscard]] bool has(std::size_t column, std::string_view text) const {
    return columns_[column].found.numbers.contains(text) || seen_[column].contains(text);
  }

  void add(std::size_t column, Offset row, std::string_view text) {
    if (columns_[column].found.numbers.size() + seen_[column].size() >= columns_[column].most)
      return;
    spellings_.push_back({column, row, std::string(text)});
    seen_[column].insert(spellings_.back().text);
  }

  /// Adds its counts to `total`, and leaves only what must be merged in order.
  [[nodiscard]] std::deque<Spelling> hand_over(Findings& total) && {
    for (std::size_t i = 0; i < counts.size(); ++i) total.counts[i] += counts[i];
    return std::move(spellings_);
  }

  void append(const std::deque<Spelling>& later) {
    for (const auto& [column, row, text] : later) {
      if (!seen_[column].contains(text)) add(column, row, text);
    }
  }

  [[nodiscard]] device::Message pack() const {
    device::Packer packer;
    packer.append(std::as_bytes(std::span(counts))).put(spellings_.size());
    for (const auto& [column, row, text] : spellings_) packer.put(column).put(row).put_text(text);
    return packer.take();
  }

  std::vector<Counts> counts;

 private:
  std::span<const Column> columns_;
  std::deque<Spelling> spellings_;  // It never moves them, so `seen_` may point into them.
  std::vector<std::unordered_set<std::string_view>> seen_;
};

LabelSurvey::LabelSurvey(const TextFile& file, const CsvLayout& layout, const Share& share,
                         Index max_labels, ElementType type)
    : file_(&file),
      layout_(&layout),
      share_(&share),
      limit_(static_cast<std::size_t>(max_labels)),
      remedy_("raise ReadOptions::max_labels") {
  if (const std::size_t most = std::size_t{1} << std::min(whole_bits(type), 62); limit_ >= most) {
    limit_ = most;
    remedy_ = "read the file as double";
  }
  for (std::size_t in_file = 0; in_file < layout.targets.size(); ++in_file) {
    const Index target = layout.targets[in_file];
    if (target < 0 || !layout.may_hold_text(target)) continue;
    const auto in_table = static_cast<std::size_t>(target);
    columns_.push_back({in_file, in_table, layout.contents[in_table] == Content::text, limit_ + 1});
  }
}

void LabelSurvey::add(std::span<const Landmark> landmarks) {
  const device::Message all = gather_bytes(*share_, [&] {
    const auto first_of = [&](int part) {
      return (landmarks.size() - 1) * static_cast<std::size_t>(part) /
             static_cast<std::size_t>(share_->parts);
    };
    const std::size_t first = first_of(share_->part);
    std::vector<std::deque<Findings::Spelling>> pieces(first_of(share_->part + 1) - first);
    Findings own(columns_);
    std::mutex mutex;
    run_tasks(pieces.size(), [&](std::size_t i) {
      Findings piece(columns_);
      scan(landmarks[first + i], landmarks[first + i + 1], piece);
      const std::scoped_lock lock(mutex);
      pieces[i] = std::move(piece).hand_over(own);
    });
    for (const auto& spellings : pieces) own.append(spellings);
    return own.pack();
  });

  for (device::Unpacker parts(all); !parts.done();) {
    for (Column& column : columns_) column.cells += parts.get<Counts>();
    for (auto count = parts.get<std::size_t>(); count > 0; --count) {
      Column& column = columns_[parts.get<std::size_t>()];
      const auto row = parts.get<Offset>();
      accept(column, parts.get_text(), row);
    }
  }
}

// A row that is ragged or badly quoted is passed over here, and reported when its cells are read.
void LabelSurvey::scan(Landmark from, Landmark until, Findings& findings) const {
  const Passage passage = load_rows(*file_, from, until);
  std::vector<Cell> picked(columns_.size());
  std::string_view text = passage.text();
  for (Index row = from.row; row < until.row && !text.empty();) {
    const LineKind kind = layout_->kind_of_first(text);
    if (kind == LineKind::row || kind == LineKind::empty_row) ++row;
    if (kind != LineKind::row) {
      layout_->skip(text, kind);
      continue;
    }
    CellReader cells(text, layout_->separator);
    bool is_sound = true;
    std::size_t width = 0;
    for (std::size_t next = 0; !cells.done(); ++width) {
      const Cell cell = cells.next();
      is_sound = is_sound && cell.quoting == Quoting::sound;
      if (next < columns_.size() && columns_[next].in_file == width) picked[next++] = cell;
    }
    if (is_sound && width == layout_->targets.size()) {
      const Offset start = passage.offset_of(text.data());
      for (std::size_t i = 0; i < picked.size(); ++i) note(i, picked[i], start, findings);
    }
    text = cells.rest();
  }
}

void LabelSurvey::note(std::size_t column, const Cell& cell, Offset row, Findings& findings) const {
  if (layout_->gaps.holds(cell)) return;
  std::string buffer;
  const std::string_view spelling = spelling_of(cell, buffer);
  if (!findings.has(column, spelling)) {
    if (!columns_[column].takes_numbers && !is_word(spelling)) {
      ++findings.counts[column].numbers;
      return;
    }
    findings.add(column, row, spelling);
  }
  ++findings.counts[column].words;
}

void LabelSurvey::accept(Column& column, std::string spelling, Offset row) {
  auto& spellings = column.found.numbers;
  if (spellings.size() >= column.most) return;
  if (!is_utf8(spelling)) file_->fail(row, column.in_file, describe_encoding(spelling));
  spellings.try_emplace(std::move(spelling));
  if (spellings.size() <= limit_) return;
  file_->fail(row, column.in_file,
              fmt::format("the column {} has more than {} distinct labels; leave it out with "
                          "ReadOptions::columns, or {}",
                          excerpt_of_name(layout_->names[column.in_table]), limit_, remedy_));
}

std::vector<std::optional<Categories>> LabelSurvey::finish(std::span<const Landmark> landmarks) {
  std::vector<std::optional<Categories>> table(layout_->contents.size());
  const auto settle = [&](Column& column) {
    number_in_order(column.found);
    table[column.in_table] = std::move(column.found);
  };
  std::vector<Column> mixed;
  for (Column& column : columns_) {
    const bool is_numeric = column.cells.words <= column.cells.numbers ||
                            (column.cells.numbers > 0 && has_only_punctuation(column.found));
    if (is_numeric && !column.takes_numbers) continue;
    if (column.cells.numbers == 0) {
      settle(column);
      continue;
    }
    // It would reach this size only with as many distinct numbers as words.
    column.most = std::min(column.most, 2 * column.found.numbers.size());
    column.takes_numbers = true;
    mixed.push_back(std::move(column));
  }

  columns_ = std::move(mixed);
  const std::size_t wave = wave_chunks * static_cast<std::size_t>(share_->parts);
  for (std::size_t first = 0; first + 1 < landmarks.size() && is_needed(); first += wave) {
    add(landmarks.subspan(first, std::min(wave + 1, landmarks.size() - first)));
    std::erase_if(columns_,
                  [](const Column& column) { return column.found.numbers.size() == column.most; });
  }
  for (Column& column : columns_) settle(column);
  return table;
}

}  // namespace spillway::files
