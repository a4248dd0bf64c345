#include "runtime/api/narrow_entries.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <spillway/cellwise.hpp>
#include <spillway/reductions.hpp>
#include <spillway/sparse.hpp>

#include "runtime/io/files/conversion.hpp"
#include "runtime/io/files/file.hpp"

namespace spillway::detail {
namespace {

/// `is_beyond` is sparse, and not 0 where `sums` is out of range.
template <class T>
void refuse_sums(const std::filesystem::path& path, const Matrix<T>& sums,
                 const Matrix<T>& is_beyond, ElementType type) {
  if (is_beyond.nnz() == 0) return;
  const Index row = argmax(sum(is_beyond, per_row)).item();
  const Index col = argmax(is_beyond.slice({row, row + 1}, all).to_dense()).item();
  const std::string shown = fmt::format("the sum of its entries, {},", sums.at(row, col));
  files::fail_file(path.string(),
                   fmt::format("cell [{}, {}]: {}", row, col,
                               files::describe_failure(shown, files::Parsed::out_of_range, type)));
}

}  // namespace

ElementType entry_type(ElementType type) {
  return kernels::is_real_type(type) ? kernels::arithmetic_type(type) : ElementType::int64;
}

void widen_entries(ElementType type, std::vector<std::byte>& values) {
  const std::size_t wide_bytes = kernels::size_of(entry_type(type));
  if (kernels::size_of(type) == wide_bytes) return;
  const std::size_t count = values.size() / kernels::size_of(type);
  std::vector<std::byte> wide(count * wide_bytes);
  std::ignore = files::Conversion(type, entry_type(type))(
      values.data(), static_cast<Index>(count), wide.data(), static_cast<Index>(wide_bytes));
  values = std::move(wide);
}

Handle narrow_entries(const std::filesystem::path& path, const Handle& entries, ElementType type) {
  if (kernels::is_real_type(type)) {
    const auto sums = Access::wrap<float>(entries);
    const float highest = type == ElementType::float16 ? 0x1.ffcp15F : 0x1.fep127F;
    const Matrix<float> sizes = abs(sums);
    refuse_sums(path, sums, (sizes > highest) - (sizes > std::numeric_limits<float>::max()), type);
  } else if (type != ElementType::boolean && type != ElementType::uint64) {
    const auto sums = Access::wrap<Index>(entries);
    const Index end = Index{1} << static_cast<unsigned>(files::whole_bits(type));
    refuse_sums(path, sums, (sums >= end) + (sums < -end), type);
  }
  return cast(to_dense(entries), type);
}

}  // namespace spillway::detail
