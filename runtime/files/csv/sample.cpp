#include "runtime/files/csv/sample.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>

#include "device/sizes.hpp"
#include "runtime/files/csv/cells.hpp"

namespace spillway::files {
namespace {

bool contains(std::string_view text, char c) { return text.find(c) != std::string_view::npos; }

// Excel reads and some programs write a first line such as "sep=;".
std::optional<char> take_separator_line(std::string_view& text) {
  std::string_view rest = text;
  std::string_view line = take_line(rest);
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.size() != 5 || !line.starts_with("sep=") || !contains(",;|\t", line.back())) return {};
  text = rest;
  return line.back();
}

// Removes a record from `text` before its separator is known, and returns its outline: no spaces,
// and an 'x' for each run of text, quoted or not. So `"a,b"; 1,5` gives "x;x,x".
std::string take_outline(std::string_view& text) {
  std::string outline;
  bool in_quotes = false;
  bool cell_is_quoted = false;
  for (; !text.empty() && (in_quotes || text.front() != '\n'); text.remove_prefix(1)) {
    const char c = text.front();
    if (c == '"' && (cell_is_quoted || !outline.ends_with('x'))) {
      cell_is_quoted = true;
      in_quotes = !in_quotes;
    }
    if (!in_quotes && (c == ',' || c == ';' || c == '\t')) {
      outline += c;
      cell_is_quoted = false;
    } else if (!is_padding(c, ',') && !outline.ends_with('x')) {
      outline += 'x';
    }
  }
  take_line(text);
  return outline;
}

// A tab next to a comma or at the end of a line may be padding; one between two cells is not.
bool has_only_padding_tabs(std::string outline) {
  outline.erase(std::unique(outline.begin(), outline.end()), outline.end());
  return outline.find("x\tx") == std::string::npos &&
         (contains(outline, ',') || contains(outline, ';'));
}

// Titles, names and text may hold any punctuation, so the separator is the one that most records
// hold equally often. Commas lose a tie because they are also decimal marks.
char detect_separator(std::string_view text) {
  std::vector<std::string> outlines;
  while (!text.empty() && outlines.size() < voting_records) {
    if (std::string outline = take_outline(text); contains(outline, 'x')) {
      outlines.push_back(std::move(outline));
    }
  }
  char best = ',';
  std::ptrdiff_t best_votes = 0;
  for (const char candidate : {';', '\t', ','}) {
    if (candidate == '\t' && std::ranges::all_of(outlines, has_only_padding_tabs)) continue;
    std::vector<std::size_t> counts;
    for (const std::string& outline : outlines) {
      const auto count = static_cast<std::size_t>(std::ranges::count(outline, candidate));
      if (count > 0) counts.push_back(count);
    }
    if (const auto votes = std::ranges::count(counts, commonest(counts)); votes > best_votes) {
      best = candidate;
      best_votes = votes;
    }
  }
  return best;
}

}  // namespace

CsvSample::CsvSample(const TextFile& file, const ReadOptions& options) : passage_(file, 0, {}, 0) {
  const Offset begin = file.skip_lines(options.skip_rows);
  for (Offset size = 256 * device::kib;; size *= 4) {
    passage_ = file.lines(begin, begin + size);
    const bool is_whole_file = begin + passage_.text().size() >= file.end();
    split(options, is_whole_file);
    // Long records are judged by fewer of them.
    const std::size_t wanted = size < 4 * device::mib ? voting_records : 2;
    if (is_whole_file || records_.size() >= wanted) break;
    if (size >= max_line_bytes) {
      if (!records_.empty()) break;
      file.fail(begin, 0, "no record ends within 1 GiB; a quote may never be closed");
    }
  }
  if (!records_.empty()) return;
  if (options.skip_rows == 0) file.fail("is empty");
  file.fail(
      fmt::format("is empty after the {} lines of ReadOptions::skip_rows", options.skip_rows));
}

void CsvSample::split(const ReadOptions& options, bool is_whole_file) {
  std::string_view text = passage_.text();
  const std::optional<char> stated = take_separator_line(text);
  const std::optional<char> known = options.separator ? options.separator : stated;
  separator_ = known ? *known : detect_separator(text);
  records_.clear();
  while (!text.empty()) {
    const char* const start = text.data();
    const bool is_whole = skip_record(text, separator_) || is_whole_file;
    if (is_whole && !is_blank(start, separator_)) records_.emplace_back(start, text.data());
  }
}

std::size_t commonest(const std::vector<std::size_t>& counts) {
  std::size_t best = 0;
  for (const std::size_t count : counts) {
    if (std::ranges::count(counts, count) >= std::ranges::count(counts, best)) best = count;
  }
  return best;
}

}  // namespace spillway::files
