#pragma once

#include <spillway/file_options.hpp>
#include <string_view>
#include <vector>

#include "runtime/files/text_file.hpp"

namespace spillway::files {

/// The top of a CSV file, from which its layout is judged.
class CsvSample {
 public:
  /// Leaves out the rows to skip, and finds the separator unless it is stated.
  /// @throws FileError if no record is left.
  CsvSample(const TextFile& file, const ReadOptions& options);
  CsvSample(const CsvSample&) = delete;
  CsvSample& operator=(const CsvSample&) = delete;
  ~CsvSample() = default;

  [[nodiscard]] const Passage& passage() const { return passage_; }
  [[nodiscard]] char separator() const { return separator_; }
  /// At least one, and none that is blank. Each is a view into the passage, with its line break.
  [[nodiscard]] const std::vector<std::string_view>& records() const { return records_; }

 private:
  void split(const ReadOptions& options, bool is_whole_file);

  Passage passage_;
  char separator_ = ',';
  std::vector<std::string_view> records_;
};

/// How many records vote on the separator and on the table's width.
inline constexpr std::size_t voting_records = 64;

/// The count that occurs most often, and among such the last. Zero if there is none.
[[nodiscard]] std::size_t commonest(const std::vector<std::size_t>& counts);

}  // namespace spillway::files
