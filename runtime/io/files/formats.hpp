// The readers and writers behind `open_source` and `open_sink`, whose contracts they share.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "runtime/io/files/npy/header.hpp"
#include "runtime/io/files/sink.hpp"
#include "runtime/io/files/source.hpp"
#include "runtime/io/files/text_file.hpp"

namespace spillway::files {

/// The most rows or columns that a file may claim without holding a cell for each.
inline constexpr Index max_extent = (Index{1} << 31U) - 1;

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// The format that a path's extension names, looking past ".gz".
[[nodiscard]] std::optional<Format> format_of(const std::filesystem::path& path);

std::unique_ptr<DenseSource> open_csv(std::unique_ptr<TextFile> file, const ReadOptions& options,
                                      ElementType type, const Share& share, Wanted wanted);
/// These two are local, unlike the others.
std::unique_ptr<DenseSource> open_npy(File file, const NpyHeader& header,
                                      std::optional<ElementType> type);
Source open_npz(File file, const ReadOptions& options, std::optional<ElementType> type,
                const Share& share, const ReadSettings& settings, Dimensions dimensions);
std::unique_ptr<SparseSource> open_matrix_market(std::unique_ptr<TextFile> file,
                                                 std::optional<ElementType> type,
                                                 const Share& share);
std::unique_ptr<SparseSource> open_libsvm(std::unique_ptr<TextFile> file,
                                          const ReadOptions& options, ElementType type,
                                          const Share& share);

/// A matrix to be written, and where.
struct Outgoing {
  std::filesystem::path path;
  ElementType type;
  Index rows;
  Index cols;
  std::optional<Index> stored_entries;
};

std::unique_ptr<Sink> create_csv(const Outgoing& matrix, const WriteOptions& options);
/// What `create_csv` gives if the options have labels.
std::unique_ptr<Sink> create_labelled_csv(const Outgoing& matrix, const WriteOptions& options,
                                          char separator);
std::unique_ptr<Sink> create_npy(const Outgoing& matrix);
std::unique_ptr<Sink> create_matrix_market(const Outgoing& matrix);
std::unique_ptr<Sink> create_libsvm(const Outgoing& matrix);

}  // namespace spillway::files
