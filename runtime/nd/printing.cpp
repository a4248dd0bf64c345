// Arrays as text: the matrices of their last two axes, in NumPy's brackets.
#include "runtime/api/printing.hpp"

#include <fmt/format.h>

#include <locale>
#include <ostream>

#include "runtime/nd/frames.hpp"
#include "runtime/ops/call.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

std::string indented(std::string_view lines) {
  std::string text;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (i > 0 && lines[i - 1] == '\n' && lines[i] != '\n') text += ' ';
    text += lines[i];
  }
  return text;
}

std::string in_nested_brackets(const Array& array, const std::ios& style, bool abridges) {
  const int ndim = array.ndim();
  if (ndim <= 2) {
    const int split = std::max(ndim - 1, 0);
    const detail::Handle matrix =
        to_matrix(open("operator<<", array), axes_between(0, split), axes_between(split, ndim));
    const runtime::CallScope scope("operator<<", {&matrix});
    const std::string text = detail::cells_as_text(matrix, style, abridges);
    const auto spare = static_cast<std::size_t>(2 - ndim);
    return text.substr(spare, text.size() - 2 * spare);
  }
  const Index count = array.extent(0);
  const std::string gap(ndim - 1, '\n');
  std::string text;
  for (Index i = 0; i < count; ++i) {
    if (i > 0) text += gap;
    if (abridges && i == detail::shown_at_each_end && count > 2 * i) {
      text += "..." + gap;
      i = count - i;
    }
    text += in_nested_brackets(array[i], style, abridges);
  }
  return '[' + indented(text) + ']';
}

std::string as_text(const Array& array, const std::ios& style) {
  std::ignore = matrix_in("operator<<", array);
  if (array.size() == 0) return "[]";
  return in_nested_brackets(array, style, array.size() > detail::most_shown_cells);
}

std::string heading(const Array& array) {
  return fmt::format("{} {}", text_of(array.shape()), info_of(array.dtype()).name);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Array& array) {
  const std::string text = as_text(array, out);
  out.width(0);
  return out << text;
}

std::string to_string(const Array& array) {
  std::ios plain(nullptr);
  plain.imbue(std::locale::classic());
  const std::string cells = as_text(array, plain);
  return array.size() == 0 ? heading(array) : heading(array) + '\n' + cells;
}

void PrintTo(const Array& array, std::ostream* out) {
  *out << (detail::ArrayAccess::matrix(array).node ? heading(array)
                                                   : "an array that holds nothing");
}

}  // namespace spillway
