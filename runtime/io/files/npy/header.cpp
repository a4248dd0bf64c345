#include "runtime/io/files/npy/header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "runtime/io/files/formats.hpp"

namespace spillway::files {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr std::size_t max_header_bytes = most_npy_start_bytes - 12;

/// Such as "f8". NumPy has no code for `bfloat16`, but knows this name once ml_dtypes is imported.
std::string code_of(ElementType type) {
  if (type == ElementType::bfloat16) return "bfloat16";
  constexpr std::string_view letters = "buif";  // By `TypeKind`.
  return fmt::format("{}{}", letters.at(static_cast<std::size_t>(kernels::kind_of(type))),
                     size_of(type));
}

/// Reads the Python literal that describes the array.
class Literal {
 public:
  Literal(const File& file, std::string_view text) : file_(&file), rest_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail();
  }

  /// Calls `item` for each element up to `close`. A comma may follow the last.
  template <class Item>
  void take_items(std::string_view close, Item item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view take_string() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const std::size_t size = rest_.find(quote);
    if (size == std::string_view::npos) fail();
    const std::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(size + 1);
    return text;
  }

  bool take_bool() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  Index take_extent() {
    skip_spaces();
    Index extent = 0;
    const auto result = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
    if (result.ec != std::errc{} || extent < 0) {
      file_->fail("the header has an impossible extent at " + excerpt(rest_));
    }
    rest_.remove_prefix(static_cast<std::size_t>(result.ptr - rest_.data()));
    accept("L");  // Python 2's long integers.
    return extent;
  }

  [[noreturn]] void fail() const { file_->fail("the header is malformed at " + excerpt(rest_)); }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  const File* file_;
  std::string_view rest_;
};

NpyType take_type(const File& file, Literal& literal) {
  if (literal.accept("[")) file.fail("holds a structured array; save a plain array of numbers");
  const std::string_view descriptor = literal.take_string();
  std::string_view code = descriptor;
  const bool is_swapped = code.starts_with(native_order == '<' ? '>' : '<');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (std::size_t i = 0; i < kernels::type_table.size(); ++i) {
    const auto type = static_cast<ElementType>(i);
    if (code == code_of(type)) return {type, is_swapped};
  }
  if (code == "V2") return {ElementType::bfloat16, is_swapped, true};
  if (code.starts_with('O')) file.fail("holds Python objects; save a plain array of numbers");
  file.fail(
      fmt::format("holds {} of type {}; only floats of up to 64 bits, integers and bools "
                  "can be read",
                  code.starts_with('c') ? "complex numbers" : "cells", excerpt(descriptor)));
}

NpyHeader parse_dictionary(const File& file, std::string_view text) {
  std::optional<NpyType> type;
  std::optional<bool> is_fortran_order;
  std::optional<std::vector<Index>> shape;
  Literal literal(file, text);
  literal.expect("{");
  literal.take_items("}", [&] {
    const std::string_view key = literal.take_string();
    literal.expect(":");
    if (key == "descr") {
      type = take_type(file, literal);
    } else if (key == "fortran_order") {
      is_fortran_order = literal.take_bool();
    } else if (key == "shape") {
      shape.emplace();
      literal.expect("(");
      literal.take_items(")", [&] { shape->push_back(literal.take_extent()); });
    } else {
      file.fail("the header has the unknown key " + excerpt(key));
    }
  });
  if (!type || !is_fortran_order || !shape) {
    file.fail("the header lacks one of descr, fortran_order and shape");
  }
  return {*type, *is_fortran_order, *shape};
}

void check_dimensions(const File& file, std::size_t count, Dimensions allowed) {
  if (count >= allowed.fewest && count <= allowed.most) return;
  std::string remedy = fmt::format("at most {} can be read", allowed.most);
  if (allowed.fewest == allowed.most) remedy = fmt::format("it must have {}", allowed.most);
  if (allowed.fewest == 1 && allowed.most == 2) remedy = "a matrix has one or two; call read_array";
  file.fail(fmt::format("the array has {} dimensions; {}", count, remedy));
}

void check_size(const File& file, Offset size_bytes, const NpyHeader& header) {
  std::vector<Index> shape = header.shape;
  shape.resize(std::max<std::size_t>(shape.size(), 2), 1);
  const auto held = static_cast<Index>((size_bytes - header.body) / size_of(header.type.cells));
  Index promised = 1;
  bool overflows = false;
  for (const Index extent : shape) {
    overflows = __builtin_mul_overflow(promised, extent, &promised) || overflows;
  }
  if (overflows || promised > held) {
    file.fail(fmt::format("is truncated: the header promises {}{} cells, and the file holds {}",
                          fmt::join(shape, " x "), overflows ? "" : fmt::format(" = {}", promised),
                          held));
  }
  Index others = 1;
  for (const Index extent : shape) {
    overflows = __builtin_mul_overflow(others, std::max<Index>(extent, 1), &others) || overflows;
  }
  if (promised == 0 && (overflows || std::ranges::max(shape) > max_extent)) {
    file.fail(fmt::format("the header claims an empty array of {}; the limit is {}",
                          fmt::join(shape, " x "), max_extent));
  }
}

}  // namespace

Index cells_in(std::span<const Index> shape) {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies{});
}

NpyHeader read_npy_header(const File& file, Offset size_bytes, Dimensions dimensions) {
  const std::size_t version_end = npy_magic.size() + 2;
  const std::string start = file.head(version_end + 4);
  if (!start.starts_with(npy_magic)) file.fail("does not start as a NumPy .npy file does");
  if (start.size() < version_end + 4) file.fail("is truncated: it ends before its header");
  const auto byte = [&](std::size_t i) -> std::size_t {
    return static_cast<unsigned char>(start[i]);
  };
  const std::size_t version = byte(npy_magic.size());
  if (version < 1 || version > 3) {
    file.fail(fmt::format("has version {} of the .npy format; 1 to 3 can be read", version));
  }

  const std::size_t text_begin = version_end + (version == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t i = text_begin; i-- > version_end;) length = length << 8U | byte(i);
  if (length > size_bytes - text_begin) {
    file.fail(fmt::format("is truncated: the header should have {} bytes, and has {}", length,
                          size_bytes - text_begin));
  }
  if (length > max_header_bytes) file.fail("the header is longer than 1 MiB");

  NpyHeader header = parse_dictionary(file, file.head(text_begin + length).substr(text_begin));
  header.body = text_begin + length;
  check_dimensions(file, header.shape.size(), dimensions);
  check_size(file, size_bytes, header);
  return header;
}

std::string format_npy_header(ElementType type, std::span<const Index> shape) {
  std::string descriptor = code_of(type);
  if (type != ElementType::bfloat16)
    descriptor.insert(0, 1, size_of(type) == 1 ? '|' : native_order);
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 descriptor, fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // With the 10 bytes before it and a line break, the cells start at a multiple of 64. There is
  // room for the extents of 2^59 cells along 8 axes.
  constexpr char length = 118;
  text.resize(length - 1, ' ');
  return std::string(npy_magic) + std::string{1, 0, length, 0} + text + '\n';
}

}  // namespace spillway::files
