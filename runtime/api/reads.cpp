#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>

#include "device/host.hpp"
#include "device/sizes.hpp"
#include "kernels/types/dispatch.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/io/host_transfer.hpp"
#include "runtime/io/local_rows.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/slice.hpp"
#include "runtime/ops/sparse/operations.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

/// Computes no more of a large pending matrix than it must.
void read_rect(const Handle& matrix, const Rect& rect, void* to) {
  if (matrix.node->is_final()) return download(matrix, rect, to);
  const Handle part = make_slice(sparse::as_dense(matrix), rect);
  download(part, layout_of(part).whole(), to);
}

/// All of a short extent, or the two ends of a long one.
std::vector<Span> shown_spans(Index extent) {
  constexpr Index most = 10;
  constexpr Index each_end = 3;
  if (extent <= most) return {{0, extent}};
  return {{0, each_end}, {extent - each_end, extent}};
}

using TextRows = std::vector<std::vector<std::string>>;

void append_cells(const Handle& matrix, const Rect& rect, TextRows& text) {
  kernels::with_type(matrix.node->type(), [&]<class T>(T) {
    std::vector<T> cells(rect.cells());
    read_rect(matrix, rect, cells.data());
    for (Index i = 0; i < rect.cells(); ++i) {
      std::vector<std::string>& row = text[i / rect.cols.size()];
      if constexpr (Real<T>) {
        row.push_back(fmt::format("{:.6g}", cells[i]));
      } else {
        row.push_back(fmt::format("{}", cells[i]));
      }
    }
  });
}

TextRows shown_cells(const Handle& matrix) {
  TextRows text;
  for (const Span some_rows : shown_spans(rows(matrix))) {
    if (!text.empty()) text.emplace_back(text[0].size(), "...");
    TextRows band(some_rows.size());
    for (const Span some_cols : shown_spans(cols(matrix))) {
      if (some_cols.begin > 0) {
        for (auto& row : band) row.emplace_back("...");
      }
      append_cells(matrix, {some_rows, some_cols}, band);
    }
    text.insert(text.end(), band.begin(), band.end());
  }
  return text;
}

}  // namespace

void prepare_pages(void* unused, std::size_t size_bytes) {
  if (size_bytes >= 16 * device::mib)
    device::prefer_huge_pages(static_cast<std::byte*>(unused), size_bytes);
}

void read_all(const Handle& matrix, void* row_major, std::size_t count) {
  const CallScope scope("to_vector or copy_to", {&matrix});
  check_cell_count("copy_to", layout_of(matrix), count);
  download(sparse::as_dense(matrix), layout_of(matrix).whole(), row_major);
}

void read_local_rows(const Handle& matrix, Index local_rows,
                     const std::function<void*()>& make_room) {
  const CallScope scope("to_local_rows", {&matrix});
  to_local_rows(sparse::as_dense(matrix), local_rows, make_room);
}

void read_item(const Handle& matrix, void* cell) {
  const CallScope scope("item", {&matrix});
  if (matrix.node->layout().cells() != 1) {
    throw ShapeError{fmt::format("item: the matrix is {}, not 1 x 1", shape_of(matrix))};
  }
  download(sparse::as_dense(matrix), matrix.node->layout().whole(), cell);
}

void read_cell(const Handle& matrix, Index row, Index col, void* cell) {
  const CallScope scope("at", {&matrix});
  if (row < 0 || row >= rows(matrix) || col < 0 || col >= cols(matrix)) {
    throw ShapeError{
        fmt::format("at: ({}, {}) is not within a {} matrix", row, col, shape_of(matrix))};
  }
  read_rect(matrix, {{row, row + 1}, {col, col + 1}}, cell);
}

Index count_nonzero(const Handle& matrix) {
  const CallScope scope("nnz", {&matrix});
  return sparse::count_nonzero(matrix);
}

std::string to_string(const Handle& matrix) {
  const CallScope scope("to_string", {&matrix});
  std::string text = fmt::format("{} {}", shape_of(matrix), kernels::name_of(matrix.node->type()));
  if (is_sparse(matrix)) text += ", sparse";
  if (matrix.node->layout().cells() == 0) return text;
  const TextRows cells = shown_cells(matrix);
  std::vector<std::size_t> widths(cells[0].size());
  for (const auto& row : cells) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : cells) {
    text += '\n';
    for (std::size_t i = 0; i < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths[i]);
  }
  return text;
}

}  // namespace spillway::detail
