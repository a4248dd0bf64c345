#include "workloads/exchange.hpp"

#include <cmath>
#include <cstdint>
#include <memory>
#include <stdexcept>

#include "clock.hpp"
#include "reference.hpp"

namespace bench {
namespace {

// Of two rows on different ranks that meet, one must move. It may then serve for two meetings.
std::uint64_t bytes_that_must_move(const std::vector<sw::BlockLocation>& blocks) {
  const std::size_t half = blocks.size() / 2;
  std::uint64_t size_bytes = 0;
  for (std::size_t i = half; i < 2 * half; ++i) {
    if (blocks[i].rank != blocks[i - half].rank) size_bytes += blocks[i].size.count;
  }
  return size_bytes;
}

// The rows' sum, each weighted by the position that it has after `shift` more steps down.
template <sw::Real T>
Vector checksum(sw::Runtime& rt, const sw::Matrix<T>& X, Index shift) {
  const auto add = [&, rows = X.rows()](Vector& sums, Index i, std::span<const T> row) {
    add_scaled(sums, std::cos(static_cast<double>((i + shift) % rows)), row);
  };
  return sum_over_rows(rt, X.cols(), add, X);
}

// `column` is all ones, with small blocks on each rank. Their partial results travel to rank 0,
// and the read takes the whole result back to all.
template <sw::Real T>
Stage time_round_trips(const sw::Matrix<T>& column) {
  constexpr int trips = 10;
  const double seconds = seconds_of([&] {
    for (int trip = 0; trip < trips; ++trip) {
      if (max(column).item() != 1) throw std::runtime_error{"a round trip gave a wrong result"};
    }
  });
  return {"round trip: a reduction and a read", seconds / trips, Unit::iterations, 1};
}

}  // namespace

template <sw::Real T>
Problem<T> exchange(sw::Runtime& rt, Shape shape) {
  // New blocks for each run, or the ranks would read the replicas that they kept from the last.
  const auto X = std::make_shared<sw::Matrix<T>>();
  const auto reset = [=, &rt] { *X = rt.random_normal<T>(shape.rows, shape.cols, 1).eval(); };
  reset();
  const std::vector<sw::BlockLocation> blocks = locate(*X);
  const Index height = blocks.front().rows.end;
  if (blocks.size() < 2 || height < 2 || blocks.front().cols.end != shape.cols) {
    throw std::runtime_error{
        "it needs several blocks of whole rows; give it more rows or fewer columns"};
  }

  // Rotating by whole blocks only renames them, so each is made to meet the one that it replaces.
  const Index shift = height * (std::ssize(blocks) / 2);
  const auto start = [=] {
    const auto rotated = sw::vstack({X->slice({shift, shape.rows}), X->slice({0, shift})});
    return Results<T>{(rotated + 0 * *X).eval()};
  };
  const auto error = [=, &rt](const Results<T>& got) {
    return relative_error(checksum(rt, got[0], shift), checksum(rt, *X, 0), root(shape.rows));
  };
  const auto ones = (X->slice(sw::all, {0, 1}) * 0 + 1).eval();
  return {.start = start,
          .error = error,
          .terms = shape.rows,
          .reset = reset,
          .stages = [=] { return std::vector{time_round_trips(ones)}; },
          .least_bytes_between_ranks = bytes_that_must_move(blocks)};
}

template Problem<float> exchange<float>(sw::Runtime&, Shape);
template Problem<double> exchange<double>(sw::Runtime&, Shape);

}  // namespace bench
