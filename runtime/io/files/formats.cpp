#include "runtime/io/files/formats.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <spillway/errors.hpp>
#include <utility>

#include "runtime/io/files/csv/cells.hpp"
#include "runtime/io/files/cut_off.hpp"
#include "runtime/io/files/parallel.hpp"
#include "runtime/io/files/recognise.hpp"
#include "runtime/io/files/same_file.hpp"
#include "runtime/io/files/unpack.hpp"

namespace spillway::files {
namespace {

namespace fs = std::filesystem;

bool has_gzip_extension(const fs::path& path) {
  return to_lower(path.extension().string()) == ".gz";
}

void check_options(const ReadOptions& options, Wanted wanted) {
  const std::string field =
      wanted == Wanted::table ? "read_table: ReadOptions::" : "read: ReadOptions::";
  const auto refuse = [&](const std::string& message) { throw ArgumentError{field + message}; };
  if (options.separator) check_separator(*options.separator, field + "separator");
  if (const char mark = options.decimal_mark.value_or('.'); mark != '.' && mark != ',') {
    refuse(fmt::format("decimal_mark is {}; it must be '.' or ','", excerpt({&mark, 1})));
  }
  if (const Index features = options.features.value_or(0); features < 0 || features >= max_extent) {
    refuse(fmt::format("features is {}; it must be 0 to {}", features, max_extent - 1));
  }
  if (options.skip_rows < 0) refuse(fmt::format("skip_rows is {}", options.skip_rows));
  const auto check_columns = [&](std::string_view option, const std::vector<CsvColumn>& columns) {
    for (const CsvColumn& column : columns) {
      const Index* const number = std::get_if<Index>(&column);
      if (number != nullptr && *number < 0) {
        refuse(fmt::format("{} holds {}; columns count from 0", option, *number));
      }
      if (number == nullptr && options.header == false) {
        refuse(fmt::format("{} holds a name, but ReadOptions::header is false", option));
      }
    }
  };
  check_columns("columns", options.columns);
  check_columns("text_columns", options.text_columns);
  if (wanted != Wanted::table && !options.text_columns.empty()) {
    refuse("text_columns is set, but a matrix has no labels; call read_table");
  }
  if (options.max_labels < 1) {
    refuse(fmt::format("max_labels is {}; it must be at least 1", options.max_labels));
  }
}

void check_options_apply(const File& file, Format format, const ReadOptions& options,
                         Wanted wanted) {
  if (format != Format::csv && wanted == Wanted::table) {
    file.fail("is not CSV, so it has no names or labels; call read, or set ReadOptions::format");
  }
  if (format != Format::csv && (!options.missing.empty() || options.encoding)) {
    file.fail("is not CSV, so ReadOptions::missing and encoding do not apply");
  }
  if (format != Format::csv && (options.skip_rows != 0 || !options.columns.empty())) {
    file.fail("is not CSV, so ReadOptions::skip_rows and columns do not apply; slice the matrix");
  }
  if (format != Format::npz && options.array) {
    file.fail("is not an .npz file, so ReadOptions::array does not apply");
  }
}

Source open_text(std::unique_ptr<TextFile> text, Format format, const ReadOptions& options,
                 std::optional<ElementType> type, const Share& share, Wanted wanted) {
  const ElementType plain = type.value_or(ElementType::float64);
  if (format == Format::csv) {
    return open_csv(std::move(text), options, plain, share,
                    wanted == Wanted::table ? wanted : Wanted::matrix);
  }
  if (format == Format::libsvm) return open_libsvm(std::move(text), options, plain, share);
  return open_matrix_market(std::move(text), type, share);
}

/// Ranks on different nodes may not all see the file, so a failure says which did not.
File open_for(const Share& share, const fs::path& path, const ReadOptions& options,
              const ReadSettings& settings) {
  try {
    return open_unpacked(path, settings.scratch_folder, share.parts > 1, options.encoding);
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
  if (extension == ".npz") return Format::npz;
  if (extension == ".mtx") return Format::matrix_market;
  if (extension == ".svm" || extension == ".libsvm") return Format::libsvm;
  return std::nullopt;
}

Source open_source(const fs::path& path, const ReadOptions& options,
                   std::optional<ElementType> type, const Share& share,
                   const ReadSettings& settings, Wanted wanted) {
  check_options(options, wanted);
  std::optional<File> file;
  run_on_all_parts(share, [&] { file = open_for(share, path, options, settings); });
  require_same_file(*file, share);

  const Dimensions dimensions = wanted == Wanted::array ? Dimensions{0, 8} : Dimensions{};
  Format format{};
  Source source;
  std::unique_ptr<TextFile> text;
  run_on_all_parts(share, [&] {
    format = recognise(*file, options.format ? options.format : format_of(path));
    check_options_apply(*file, format, options, wanted);
    if (format == Format::npz) {
      source = open_npz(std::move(*file), options, type, share, settings, dimensions);
    } else if (format == Format::npy) {
      const NpyHeader header = read_npy_header(*file, file->size(), dimensions);
      source = open_npy(std::move(*file), header, type);
    } else {
      text = std::make_unique<TextFile>(std::move(*file), settings.chunk_bytes);
    }
  });
  if (!text) return source;

  const TextFile& lines = *text;
  source = open_text(std::move(text), format, options, type, share, wanted);
  run_on_all_parts(share, [&] { refuse_cut_off_number(lines); });
  return source;
}

Format format_to_write(const fs::path& path, const WriteOptions& options) {
  if (has_gzip_extension(path)) {
    fail_file(path.string(), "gzip is read but not written; drop \".gz\", and compress the result");
  }
  const std::optional<Format> format = options.format ? options.format : format_of(path);
  if (!format) {
    fail_file(path.string(),
              "the extension names no format (.csv, .tsv, .npy, .npz, .mtx, .svm, .libsvm); set "
              "WriteOptions::format");
  }
  if (format == Format::csv) return *format;
  if (!options.labels.empty()) {
    throw ArgumentError{"write: only CSV holds a table's names and labels; write its cells"};
  }
  if (!options.header.empty()) throw ArgumentError{"write: only CSV has a WriteOptions::header"};
  return *format;
}

std::unique_ptr<Sink> open_sink(const fs::path& path, const WriteOptions& options, ElementType type,
                                Index rows, Index cols, std::optional<Index> stored_entries) {
  const Format format = format_to_write(path, options);
  if (format == Format::npz) {
    fail_file(path.string(), "SciPy's sparse .npz is read but not written; write .mtx");
  }
  const Outgoing matrix{path, type, rows, cols, stored_entries};
  if (format == Format::csv) return create_csv(matrix, options);
  if (format == Format::npy) return create_npy(matrix);
  return format == Format::libsvm ? create_libsvm(matrix) : create_matrix_market(matrix);
}

}  // namespace spillway::files
