#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/io/files/entries/line_source.hpp"
#include "runtime/io/files/formats.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::files {
namespace {

// scikit-learn says so in the comments at the top, if it writes any.
bool says_zero_based(const TextFile& file) {
  const Passage top = file.lines(file.begin(), file.begin() + 4096);
  for (std::string_view text = top.text(); text.starts_with('#');) {
    if (take_line(text).starts_with("# Column indices are zero-based")) return true;
  }
  return false;
}

class LibsvmSource final : public LineSource {
 public:
  LibsvmSource(std::unique_ptr<TextFile> text, Offset body, const ReadOptions& options,
               bool zero_based, ElementType element_type, const Share& share)
      : LineSource(std::move(text), body, '#', element_type, share),
        first_index_(zero_based ? 0 : 1),
        is_width_stated_(options.features.has_value()) {
    const Census census = take_census([&](Words& words) { return measure_width(words); });
    if (census.lines == 0 && !is_width_stated_) file().fail("is empty");
    rows_ = census.lines;
    features_ = options.features.value_or(census.largest);
  }

  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] Index cols() const override { return features_ + 1; }
  [[nodiscard]] bool prefers_dense() const override { return false; }

 private:
  // Indices ascend, so the last gives the width. `parse` reports whatever else is wrong.
  Index measure_width(Words& words) const {
    const std::string_view line = words.rest_of_line();
    const std::size_t colon = line.rfind(':');
    std::size_t start = colon == std::string_view::npos ? 0 : colon;
    while (start > 0 && is_digit(line[start - 1])) --start;
    if (start == 0 || start == colon) return 0;
    words.move_to(&line[start]);
    return take_index(words) - first_index_ + 1;
  }

  // Takes "index:".
  static Index take_index(Words& words) {
    Index index = 0;
    const char* const stop = scan_digits(words.at(), index);
    if (index >= max_extent - 1) {
      words.fail(fmt::format("the index in {} is beyond the limit of {}", excerpt(words.peek()),
                             max_extent - 2));
    }
    if (stop == words.at() || *stop != ':') {
      words.fail(excerpt(words.peek()) + " is not of the form index:value");
    }
    words.move_to(stop + 1);
    return index;
  }

  Index parse(Words& words, Index lines_before, std::vector<Entry>& entries) const override {
    Index row = lines_before;
    for (; words.next_line(); ++row) {
      if (row >= rows_) file().fail("changed while it was read");
      Value label{};
      take_label(words, label);
      take_features(words, row, entries);
      if (!is_plain_zero(type(), label.data())) entries.push_back({row, features_, label});
    }
    return row - lines_before;
  }

  void take_label(Words& words, Value& label) const {
    const std::string_view word = words.peek();
    if (word.find(':') != std::string_view::npos) words.fail("the line has no label");
    if (word.find(',') != std::string_view::npos) {
      words.fail(excerpt(word) + " is not a number; a line must have exactly one label");
    }
    words.take_value(type(), label);
    if (words.has_word() && *words.at() == 'q' && words.peek().starts_with("qid:")) {
      words.move_to(words.at() + words.peek().size());
    }
  }

  void take_features(Words& words, Index row, std::vector<Entry>& entries) const {
    Index previous = -1;
    while (words.has_word()) {
      const char* const word = words.at();
      const Index index = take_index(words);
      const Index col = index - first_index_;
      if (col < 0 || index <= previous || (is_width_stated_ && col >= features_)) {
        words.move_to(word);
        words.fail(describe_index(index, previous));
      }
      previous = index;
      Entry& entry = entries.emplace_back();
      entry.row = row;
      entry.col = col;
      words.take_value(type(), entry.value);
    }
    if (previous - first_index_ >= features_) file().fail("changed while it was read");
  }

  [[nodiscard]] std::string describe_index(Index index, Index previous) const {
    if (index < first_index_) {
      return "the index is 0; if the file counts from 0, set ReadOptions::zero_based";
    }
    if (index <= previous) {
      return fmt::format("index {} follows index {}; indices must ascend", index, previous);
    }
    return fmt::format("index {} is beyond ReadOptions::features, which is {}", index, features_);
  }

  void check_total(Index lines) const override {
    if (lines != rows_) file().fail("changed while it was read");
  }

  Index first_index_;
  bool is_width_stated_;
  Index rows_ = 0;
  Index features_ = 0;
};

}  // namespace

std::unique_ptr<SparseSource> open_libsvm(std::unique_ptr<TextFile> file,
                                          const ReadOptions& options, ElementType type,
                                          const Share& share) {
  const Offset body = file->begin();
  bool zero_based = false;
  run_on_all_parts(share, [&] { zero_based = options.zero_based || says_zero_based(*file); });
  return std::make_unique<LibsvmSource>(std::move(file), body, options, zero_based, type, share);
}

}  // namespace spillway::files
