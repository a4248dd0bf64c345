#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "kernels/cpu/cpu_kernel.hpp"
#include "kernels/sparse/algorithms.hpp"
#include "kernels/sparse/calls.hpp"

namespace spillway::kernels::sparse {
namespace {

/// Not a template, so that TBB's loop is compiled once.
void in_parallel(Index first, Index last, Index grain,
                 const std::function<void(Index, Index)>& body) {
  if (last - first <= grain) return body(first, last);
  tbb::parallel_for(tbb::blocked_range<Index>(first, last, grain),
                    [&](const auto& some) { body(some.begin(), some.end()); });
}

/// Stable, by digits of each key's distance from the lowest. `spare` has room for both columns.
template <class T>
void radix_sort(Index* keys, T* values, Index count, std::byte* spare) {
  constexpr int most_digit_bits = 11;
  const auto [lowest, highest] = std::ranges::minmax(std::span(keys, count));
  const auto bits = static_cast<int>(std::bit_width(static_cast<Word>(highest - lowest)));
  const int digit_bits = device::ceil_div(bits, device::ceil_div(bits, most_digit_bits));
  const Index length = std::max<Index>(device::ceil_div<Index>(count, 16), 1 << 16);
  std::vector<std::array<int, 1U << most_digit_bits>> places(device::ceil_div(count, length));
  std::pair from(keys, values);
  std::pair to(as<Index>(spare), as<T>(spare + count * sizeof(Index)));
  for (int shift = 0; shift < bits; shift += digit_bits, std::swap(from, to)) {
    const auto for_each_key = [&, base = lowest](const auto& visit) {
      cpu::for_each_index(places.size(), [&](Index part) {
        for (Index i = part * length; i < std::min(count, (part + 1) * length); ++i) {
          visit(i, places[part][(from.first[i] - base) >> shift & ((1 << digit_bits) - 1)]);
        }
      });
    };
    for (auto& part : places) part.fill(0);
    for_each_key([](Index /*i*/, int& place) { ++place; });
    int total = 0;
    for (int digit = 0; digit < 1 << digit_bits; ++digit) {
      for (auto& part : places) total += std::exchange(part[digit], total);
    }
    for_each_key([&](Index i, int& place) {
      to.first[place] = from.first[i];
      to.second[place++] = from.second[i];
    });
  }
  if (from.first == keys) return;
  std::copy_n(from.first, count, keys);
  std::copy_n(from.second, count, values);
}

struct CpuMachine {
  static constexpr int columns_at_once = 8;
  static constexpr Index grain = 8192;

  /// `weight` is roughly the entries that one call visits.
  template <class Body>
  static void each(Index count, const Body& body, Index weight = 1) {
    in_parallel(0, count, grain / weight, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) body(i);
    });
  }

  template <class Body>
  static void each_entry(const Pattern& pattern, Index first_row, Index end_row, const Body& body) {
    in_parallel(pattern.begin_of(first_row), pattern.begin_of(end_row), grain,
                [&](Index first, Index last) {
                  Index row = 0;
                  for (Index i = first, end = first; i < last; ++i) {
                    if (i == end) {
                      const bool is_next =
                          i > first && !pattern.lists_rows && pattern.rows[row + 2] > i;
                      row = is_next ? row + 1 : pattern.row_of(i);
                      end = pattern.lists_rows ? i + 1 : pattern.rows[row + 1];
                    }
                    body(i, pattern.box.row + row, pattern.box.col + pattern.columns[i]);
                  }
                });
  }

  static void zero(void* data, std::size_t size_bytes) { std::memset(data, 0, size_bytes); }

  template <class Number>
  static void add_up(Number* numbers, Index count, std::byte* /*scratch*/) {
    std::partial_sum(numbers, numbers + count, numbers);
  }

  template <class T>
  static void sort(Index* keys, T* values, Index count, Index /*limit*/, std::byte* scratch) {
    if (!std::is_sorted(keys, keys + count)) radix_sort(keys, values, count, scratch);
  }

  static const Index* near(const std::vector<Index>& numbers, std::byte* /*scratch*/) {
    return numbers.data();
  }

  template <class T>
  static bool fold_column(const RowFold<T>& /*job*/) {
    return false;
  }
};

class Kernel final : public cpu::CpuKernel<> {
 public:
  explicit Kernel(std::string_view name) : name_(name) {}
  [[nodiscard]] std::string_view name() const override { return name_; }

 private:
  void run(const Launch& launch) const override {
    CpuMachine machine;
    run_any(machine, launch);
  }

  std::string_view name_;
};

}  // namespace

std::shared_ptr<const device::Kernel> make_cpu_kernel(std::string_view name) {
  return std::make_shared<Kernel>(name);
}

}  // namespace spillway::kernels::sparse
