#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "runtime/io/files/entries/words.hpp"
#include "runtime/io/files/source.hpp"
#include "runtime/io/files/text_file.hpp"

namespace spillway::files {

struct Entry {
  Index row = 0;
  Index col = 0;
  Value value{};
};

/// What a chunk, a part or a file holds. Blank lines and comments are not lines.
struct Census {
  Index lines = 0;
  Index largest = 0;  ///< The largest measure of a line.
};

/// The common part of the formats whose lines each give some entries.
class LineSource : public SparseSource {
 public:
  [[nodiscard]] ElementType type() const final { return type_; }
  bool next(Entries& batch) final;
  void finish() final;

 protected:
  /// The entries are in the lines from `body` on.
  LineSource(std::unique_ptr<TextFile> file, Offset body, char comment_mark, ElementType type,
             const Share& share);

  [[nodiscard]] const TextFile& file() const { return *file_; }

  /// Collective. Numbers the lines, and applies `measure`, if any, to each.
  Census take_census(const std::function<Index(Words&)>& measure = {});

  /// Appends the entries of a chunk, and returns its number of lines. Runs on many threads at once.
  /// `lines_before` is known only after a census.
  virtual Index parse(Words& words, Index lines_before, std::vector<Entry>& entries) const = 0;

  /// @throws FileError unless the whole file should have that many lines.
  virtual void check_total(Index lines) const = 0;

 private:
  void parse_wave(Entries& batch);

  std::unique_ptr<TextFile> file_;
  Chunks chunks_;
  char comment_mark_;
  ElementType type_;
  Share share_;
  std::vector<Index> lines_before_;       // Of each of this part's chunks.
  std::vector<std::vector<Entry>> wave_;  // Kept between batches for its capacity.
  std::size_t next_chunk_ = 0;
  Index lines_parsed_ = 0;
  std::exception_ptr failure_;
};

}  // namespace spillway::files
