#include "runtime/files/formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>
#include <utility>

#include "runtime/files/csv/cells.hpp"
#include "runtime/files/parallel.hpp"
#include "runtime/files/unpack.hpp"

namespace spillway::files {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unknown_extension =
    "the extension names no format (.csv, .tsv, .npy, .mtx, .svm, .libsvm)";

bool has_gzip_extension(const fs::path& path) {
  return to_lower(path.extension().string()) == ".gz";
}

void check_options(const ReadOptions& options) {
  const auto refuse = [](const std::string& message) {
    throw ArgumentError{"read: ReadOptions::" + message};
  };
  if (options.separator) check_separator(*options.separator, "read: ReadOptions::separator");
  if (const char mark = options.decimal_mark.value_or('.'); mark != '.' && mark != ',') {
    refuse(fmt::format("decimal_mark is {}; it must be '.' or ','", excerpt({&mark, 1})));
  }
  if (const Index features = options.features.value_or(0); features < 0 || features >= max_extent) {
    refuse(fmt::format("features is {}; it must be 0 to {}", features, max_extent - 1));
  }
  if (options.skip_rows < 0) refuse(fmt::format("skip_rows is {}", options.skip_rows));
  for (const CsvColumn& column : options.columns) {
    const Index* const number = std::get_if<Index>(&column);
    if (number != nullptr && *number < 0) {
      refuse(fmt::format("columns holds {}; columns count from 0", *number));
    }
    if (number == nullptr && options.header == false) {
      refuse("columns holds a name, but ReadOptions::header is false");
    }
  }
}

// A label and then "index:". libsvm's own data sets have no extension.
bool looks_like_libsvm(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const std::size_t gap = line.find_first_of(" \t");
    if (line.starts_with('#') || gap == std::string_view::npos) continue;
    const std::size_t colon = line.find_first_not_of(" \tqid0123456789", gap);
    return classify(line.substr(0, gap), '.') == Parsed::number && colon < line.size() &&
           line[colon] == ':';
  }
  return false;
}

Format choose_format(const File& file, const fs::path& path, const ReadOptions& options) {
  if (options.format) return *options.format;
  if (const auto format = format_of(path)) return *format;
  const std::string head = file.head(4096);
  if (head.starts_with(npy_magic)) return Format::npy;
  if (head.starts_with("%%MatrixMarket")) return Format::matrix_market;
  if (looks_like_libsvm(head)) return Format::libsvm;
  file.fail(fmt::format("{}; set ReadOptions::format", unknown_extension));
}

/// Ranks on different nodes may not all see the file, so a failure says which did not.
File open_for(const Share& share, const fs::path& path, const ReadSettings& settings) {
  try {
    return open_unpacked(path, settings.scratch_folder, share.parts > 1);
  } catch (const FileError& error) {
    if (share.parts == 1 || access(path.c_str(), R_OK) == 0) throw;
    throw FileError{fmt::format("{} (on rank {})", error.what(), share.part)};
  }
}

}  // namespace

std::optional<Format> format_of(const fs::path& path) {
  const std::string extension =
      to_lower((has_gzip_extension(path) ? path.stem() : path).extension().string());
  if (extension == ".csv" || extension == ".tsv") return Format::csv;
  if (extension == ".npy") return Format::npy;
  if (extension == ".mtx") return Format::matrix_market;
  if (extension == ".svm" || extension == ".libsvm") return Format::libsvm;
  return std::nullopt;
}

Source open_source(const fs::path& path, const ReadOptions& options, ElementType type,
                   const Share& share, const ReadSettings& settings) {
  check_options(options);
  Format format{};
  std::unique_ptr<DenseSource> array;
  std::unique_ptr<TextFile> text;
  const std::vector<Offset> sizes = gather_items(share, [&] {
    File file = open_for(share, path, settings);
    const Offset size = file.size();
    format = choose_format(file, path, options);
    if (format != Format::csv && (options.skip_rows != 0 || !options.columns.empty())) {
      file.fail("is not CSV, so ReadOptions::skip_rows and columns do not apply; slice the matrix");
    }
    if (format == Format::npy) {
      array = open_npy(std::move(file), type);
    } else {
      text = std::make_unique<TextFile>(std::move(file), settings.chunk_bytes);
    }
    return std::vector{size};
  });
  if (const auto [least, most] = std::ranges::minmax(sizes); least != most) {
    fail_file(path.string(), fmt::format("has {} bytes on one rank and {} on another; every rank "
                                         "must see the same file",
                                         least, most));
  }
  if (format == Format::npy) return array;
  if (format == Format::csv) return open_csv(std::move(text), options, type, share);
  if (format == Format::libsvm) return open_libsvm(std::move(text), options, type, share);
  return open_matrix_market(std::move(text), type, share);
}

std::unique_ptr<Sink> open_sink(const fs::path& path, const WriteOptions& options, ElementType type,
                                Index rows, Index cols, std::optional<Index> stored_entries) {
  if (has_gzip_extension(path)) {
    fail_file(path.string(), "gzip is read but not written; drop \".gz\", and compress the result");
  }
  const std::optional<Format> format = options.format ? options.format : format_of(path);
  if (!format) {
    fail_file(path.string(), fmt::format("{}; set WriteOptions::format", unknown_extension));
  }
  const Outgoing matrix{path, type, rows, cols, stored_entries};
  if (format == Format::csv) return create_csv(matrix, options);
  if (!options.header.empty()) throw ArgumentError{"write: only CSV has a WriteOptions::header"};
  if (format == Format::npy) return create_npy(matrix);
  return format == Format::libsvm ? create_libsvm(matrix) : create_matrix_market(matrix);
}

}  // namespace spillway::files
