#include "runtime/io/files/entries/line_source.hpp"

#include <oneapi/tbb/info.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/types/dispatch.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::files {
namespace {

/// Enough that the threads seldom wait for the last of them.
std::size_t chunks_per_wave() { return std::clamp(8 * tbb::info::default_concurrency(), 32, 128); }

void add(Census& total, const Census& more) {
  total.lines += more.lines;
  total.largest = std::max(total.largest, more.largest);
}

Census census_of(const Passage& passage, char comment_mark,
                 const std::function<Index(Words&)>& measure) {
  if (!measure) {
    if (const auto lines = count_plain_lines(passage.text(), comment_mark, comment_mark))
      return {*lines};
  }
  Census census;
  for (Words words(passage, comment_mark); words.next_line();) {
    add(census, {1, measure ? measure(words) : 0});
  }
  return census;
}

template <std::size_t value_bytes>
void scatter(const std::vector<Entry>& entries, Entries& batch, std::size_t first) {
  Index* row = batch.rows.data() + first;
  Index* col = batch.cols.data() + first;
  std::byte* value = batch.values.data() + first * value_bytes;
  for (const Entry& entry : entries) {
    *row++ = entry.row;
    *col++ = entry.col;
    std::memcpy(value, entry.value.data(), value_bytes);
    value += value_bytes;
  }
}

}  // namespace

LineSource::LineSource(std::unique_ptr<TextFile> file, Offset body, char comment_mark,
                       ElementType type, const Share& share)
    : file_(std::move(file)),
      chunks_(*file_, body, share),
      comment_mark_(comment_mark),
      type_(type),
      share_(share),
      wave_(chunks_per_wave()) {}

Census LineSource::take_census(const std::function<Index(Words&)>& measure) {
  const std::vector<Census> parts = gather_items(share_, [&] {
    std::vector<Census> counts(chunks_.size());
    run_tasks(counts.size(), [&](std::size_t i) {
      counts[i] = census_of(chunks_.load(i), comment_mark_, measure);
    });
    Census own;
    for (const Census& count : counts) {
      lines_before_.push_back(own.lines);
      add(own, count);
    }
    return std::vector{own};
  });

  Census total;
  for (int part = 0; part < share_.parts; ++part) {
    if (part == share_.part) {
      for (Index& lines : lines_before_) lines += total.lines;
    }
    add(total, parts[static_cast<std::size_t>(part)]);
  }
  return total;
}

bool LineSource::next(Entries& batch) {
  if (failure_) std::rethrow_exception(failure_);
  try {
    do {
      parse_wave(batch);
    } while (batch.rows.empty() && next_chunk_ < chunks_.size());
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
  return !batch.rows.empty();
}

void LineSource::parse_wave(Entries& batch) {
  const std::size_t count = std::min(wave_.size(), chunks_.size() - next_chunk_);
  std::vector<Index> lines(count);
  run_tasks(count, [&](std::size_t i) {
    const std::size_t chunk = next_chunk_ + i;
    const Passage passage = chunks_.load(chunk);
    Words words(passage, comment_mark_);
    // Neighbouring vectors share a cache line, which growing one in place would fight over.
    std::vector<Entry> entries = std::move(wave_[i]);
    entries.clear();
    lines[i] = parse(words, lines_before_.empty() ? 0 : lines_before_[chunk], entries);
    wave_[i] = std::move(entries);
  });
  next_chunk_ += count;
  lines_parsed_ = std::accumulate(lines.begin(), lines.end(), lines_parsed_);

  std::vector<std::size_t> starts(count + 1);
  for (std::size_t i = 0; i < count; ++i) starts[i + 1] = starts[i] + wave_[i].size();
  batch.rows.resize(starts.back());
  batch.cols.resize(starts.back());
  batch.values.resize(starts.back() * size_of(type_));
  run_tasks(count, [&](std::size_t i) {
    kernels::with_bits(type_, [&]<class T>(T) { scatter<sizeof(T)>(wave_[i], batch, starts[i]); });
  });
}

void LineSource::finish() {
  const std::vector<Index> lines = gather_items(share_, [&] {
    if (failure_) std::rethrow_exception(failure_);
    return std::vector{lines_parsed_};
  });
  check_total(std::accumulate(lines.begin(), lines.end(), Index{0}));
}

}  // namespace spillway::files
