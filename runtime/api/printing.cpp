// Matrices as text, laid out as NumPy does.
#include "runtime/api/printing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <locale>
#include <ostream>
#include <spillway/errors.hpp>
#include <spillway/matrix.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "kernels/types/dispatch.hpp"
#include "runtime/api/reads.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/ops/call.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

constexpr std::string_view left_out = "...";

/// The cells that are shown, row by row. An empty row or cell stands for those that are left out.
using TextRows = std::vector<std::vector<std::string>>;

/// All of an extent, or its two ends.
std::vector<Span> shown_spans(Index extent, bool abridges) {
  if (!abridges || extent <= 2 * shown_at_each_end) return {{0, extent}};
  return {{0, shown_at_each_end}, {extent - shown_at_each_end, extent}};
}

void append_cells(const Handle& matrix, const Rect& rect, const std::ios& style, TextRows& text) {
  std::ostringstream out;
  out.imbue(style.getloc());
  out.flags(style.flags());
  out.precision(style.precision());
  kernels::with_any_type(matrix.node->type(), [&]<class T>(T) {
    const auto cells = std::make_unique<T[]>(rect.cells());
    read_rect(matrix, rect, cells.get());
    for (Index i = 0; i < rect.cells(); ++i) {
      out.str({});
      out << +cells[i];
      // The sign of a NaN means nothing, and differs between devices.
      text[i / rect.cols.size()].push_back(std::isnan(+cells[i]) ? "nan" : out.str());
    }
  });
}

TextRows shown_cells(const Handle& matrix, const std::ios& style, bool abridges) {
  TextRows text;
  for (const Span some_rows : shown_spans(rows(matrix), abridges)) {
    if (some_rows.begin > 0) text.emplace_back();
    TextRows band(some_rows.size());
    for (const Span some_cols : shown_spans(cols(matrix), abridges)) {
      if (some_cols.begin > 0) {
        for (auto& row : band) row.emplace_back();
      }
      append_cells(matrix, {some_rows, some_cols}, style, band);
    }
    text.insert(text.end(), band.begin(), band.end());
  }
  return text;
}

/// Pads a column's cells to one width, with their decimal points in line.
void align_column(TextRows& text, std::size_t col, const std::ios& style) {
  const std::string marks{std::use_facet<std::numpunct<char>>(style.getloc()).decimal_point(), 'e',
                          'E'};
  const auto point_in = [&](const std::string& cell) {
    return std::min(cell.find_first_of(marks), cell.size());
  };
  std::size_t before = 0;
  std::size_t after = 0;
  for (const auto& row : text) {
    if (row.empty()) continue;
    before = std::max(before, point_in(row[col]));
    after = std::max(after, row[col].size() - point_in(row[col]));
  }
  const auto least = static_cast<std::size_t>(std::max<std::streamsize>(style.width(), 0));
  const std::size_t width = std::max(before + after, least);
  for (auto& row : text) {
    if (row.empty() || row[col].empty()) continue;
    row[col].insert(0, width - after - point_in(row[col]), ' ');
    row[col].resize(width, ' ');
  }
}

std::string in_brackets(const std::vector<std::string>& row) {
  constexpr std::size_t line_width = 75;
  std::string lines = "[";
  std::size_t used = 2;
  for (const std::string& cell : row) {
    const std::string_view shown = cell.empty() ? left_out : std::string_view(cell);
    if (&cell != row.data()) {
      const bool wraps = used + 1 + shown.size() + 2 > line_width;
      if (wraps) lines.erase(lines.find_last_not_of(' ') + 1);
      lines += wraps ? "\n  " : " ";
      used = wraps ? 2 : used + 1;
    }
    lines += shown;
    used += shown.size();
  }
  return lines + ']';
}

bool is_long(const Handle& matrix) { return matrix.node->layout().cells() > most_shown_cells; }

std::string shape_and_type(const Handle& matrix) {
  return fmt::format("{} {}{}", shape_of(matrix), kernels::name_of(matrix.node->type()),
                     is_sparse(matrix) ? ", sparse" : "");
}

}  // namespace

std::string cells_as_text(const Handle& matrix, const std::ios& style, bool abridges) {
  if (matrix.node->layout().cells() == 0) return "[]";
  TextRows cells = shown_cells(matrix, style, abridges);
  for (std::size_t col = 0; col < cells[0].size(); ++col) align_column(cells, col, style);
  std::string text;
  for (const auto& row : cells) {
    text += text.empty() ? "[" : "\n ";
    text += row.empty() ? std::string(left_out) : in_brackets(row);
  }
  return text + ']';
}

std::string to_string(const Handle& matrix) {
  const CallScope scope("to_string", {&matrix});
  if (matrix.node->layout().cells() == 0) return shape_and_type(matrix);
  std::ios plain(nullptr);
  plain.imbue(std::locale::classic());
  return shape_and_type(matrix) + '\n' + cells_as_text(matrix, plain, is_long(matrix));
}

std::ostream& print(std::ostream& out, const Handle& matrix) {
  const CallScope scope("operator<<", {&matrix});
  std::string text;
  try {
    text = cells_as_text(matrix, out, is_long(matrix));
  } catch (const RemoteError& error) {
    throw RemoteError{fmt::format("printing a matrix, which every rank must do: {}", error.what())};
  }
  out.width(0);
  return out << text;
}

void print_for_test(std::ostream& out, const Handle& matrix) {
  if (!matrix.node) {
    out << "a matrix that holds nothing";
  } else if (matrix.node->engine()->ranks() > 1) {
    out << shape_and_type(matrix);
  } else {
    try {
      out << to_string(matrix);
    } catch (const Error& error) {
      out << shape_and_type(matrix) << ", which cannot be read: " << error.what();
    }
  }
}

}  // namespace spillway::detail
