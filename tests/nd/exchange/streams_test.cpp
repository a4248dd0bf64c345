// Arrays from and to callbacks.
#include <cstring>
#include <stdexcept>
#include <thread>

#include "tests/nd/exchange/samples.hpp"
#include "tests/support/cost.hpp"

namespace spillway::test {
namespace {

using testing::Each;
using testing::HasSubstr;

/// The number of each of a box's cells among all of an array's.
std::vector<Index> cell_numbers(const Shape& shape, const ArrayBox& box) {
  std::vector<Index> numbers{0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    EXPECT_TRUE(box.extent.at(axis) > 0 && box.start.at(axis) + box.extent[axis] <= shape[axis]);
    std::vector<Index> longer;
    for (const Index outer : numbers) {
      for (Index i = 0; i < box.extent[axis]; ++i)
        longer.push_back(outer * shape[axis] + box.start[axis] + i);
    }
    numbers = std::move(longer);
  }
  return numbers;
}

/// An array on the host, which notes the cells that callbacks touch.
struct Sliceable {
  explicit Sliceable(const Array& array)
      : shape(array.shape()),
        cell_bytes(info_of(array.dtype()).size_bytes),
        bytes(cell_bytes_of(array)) {}

  template <class Visit>
  void visit(const ArrayBox& box, std::size_t size_bytes, const Visit& visit_cell) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    ASSERT_EQ(size_bytes, box.size() * cell_bytes);
    for (std::size_t offset = 0; const Index number : cell_numbers(shape, box)) {
      visit_cell(offset, &bytes.at(number * cell_bytes));
      offset += cell_bytes;
      touched.push_back(number);
    }
  }

  void expect_each_cell_once(std::vector<Index> numbers) const {
    std::ranges::sort(numbers);
    EXPECT_EQ(numbers.size() * cell_bytes, bytes.size());
    EXPECT_EQ(std::ranges::adjacent_find(numbers), numbers.end());
  }

  Shape shape;
  std::size_t cell_bytes;
  std::string bytes;
  std::vector<Index> touched;
  std::thread::id caller = std::this_thread::get_id();
};

SPILLWAY_PRESSURE_SUITE(ArrayStreams);

TEST_P(ArrayStreams, EachCellIsAskedForOnce) {
  for (const Array& wanted : sample_arrays(rt())) {
    Sliceable host(wanted);
    const Array got =
        from_boxes(rt(), wanted.shape(), wanted.dtype(), [&](const ArrayBox& box, auto cells) {
          host.visit(box, cells.size(), [&](std::size_t offset, const char* cell) {
            std::memcpy(&cells[offset], cell, host.cell_bytes);
          });
        });
    EXPECT_TRUE(is_same_array(got, wanted));
    host.expect_each_cell_once(gather(host.touched));
  }
}

TEST_P(ArrayStreams, EachCellIsShownOnce) {
  std::vector<Array> arrays = sample_arrays(rt());
  for (const BoxReceivers receivers : {BoxReceivers::first_rank, BoxReceivers::every_rank}) {
    for (const Array& stored : arrays) {
      for (const Array& array : {stored, maximum(stored, stored)}) {
        Sliceable host(stored);
        Index wrong = 0;
        const auto check = [&](const ArrayBox& box, auto cells) {
          host.visit(box, cells.size(), [&](std::size_t offset, const char* cell) {
            wrong += std::memcmp(&cells[offset], cell, host.cell_bytes) != 0 ? 1 : 0;
          });
        };
        to_boxes(array, check, receivers);
        EXPECT_EQ(wrong, 0) << testing::PrintToString(array);
        host.expect_each_cell_once(gather(host.touched));
        if (receivers == BoxReceivers::every_rank) continue;
        EXPECT_TRUE(std::ranges::is_sorted(host.touched) &&
                    (job_rank() == 0 || host.touched.empty()));
      }
    }
  }
}

TEST_P(ArrayStreams, DataBeyondTheMemoryComesInFewBoundedBoxesThatAscend) {
  start({.device = 32, .host = 32, .disk = 4096, .block_size = 4_KiB});
  const Shape shape{50, 1001, 8};
  std::vector<Index> firsts;
  const Array array = from_boxes(rt(), shape, DType::int64, [&](const ArrayBox& box, auto cells) {
    const std::vector<Index> numbers = cell_numbers(shape, box);
    std::memcpy(cells.data(), numbers.data(), cells.size());
    firsts.push_back(numbers[0]);
    EXPECT_LE(cells.size(), (1_MiB).count);
  });
  EXPECT_TRUE(std::ranges::is_sorted(firsts));
  EXPECT_THAT(firsts.size(), testing::AllOf(testing::Ge(1), testing::Le(12)));
  EXPECT_GT(job_total(settled_stats().bytes_to_disk), 0U);
  EXPECT_TRUE(all_of(reshape(array, {-1}) == arange(rt(), array.size())).item<bool>());
}

TEST_P(ArrayStreams, APendingArrayLargerThanAllTiersIsShown) {
  start({.device = 600, .block_size = 4_KiB});
  for (const Shape& shape : {Shape{20, 2000, 16}, {2, 1, 320000}}) {
    const auto along = [&](int axis) {
      return moveaxis(reshape(arange(rt(), shape[axis]), {-1, 1, 1}), 0, axis);
    };
    const Array array = (along(0) * shape[1] + along(1)) * shape[2] + along(2);
    for (const BoxReceivers receivers : {BoxReceivers::first_rank, BoxReceivers::every_rank}) {
      std::uint64_t right = 0;
      Index last = -1;
      const auto check = [&](const ArrayBox& box, auto cells) {
        const std::vector<Index> numbers = cell_numbers(shape, box);
        if (std::memcmp(cells.data(), numbers.data(), cells.size()) == 0) right += numbers.size();
        EXPECT_GT(numbers.front(), std::exchange(last, numbers.front()));
      };
      to_boxes(array, check, receivers);
      EXPECT_EQ(right > 0, job_rank() == 0 || receivers == BoxReceivers::every_rank);
      EXPECT_EQ(job_total(right), array.size());
    }
  }
}

TEST_P(ArrayStreams, WhatThePartsOfAPendingArrayShareIsComputedOnce) {
  const Array x = sample_array(rt(), {40000, 16}, DType::uint8).cast(DType::float64).eval();
  const auto ignore = [](const ArrayBox& /*box*/, auto /*cells*/) {};
  const Cost streamed = cost_of(rt(), [&] { to_boxes(x - mean(x, 0), ignore); });
  const Cost whole = cost_of(rt(), [&] { (x - mean(x, 0)).eval(); });
  EXPECT_LE(streamed.bytes_written, whole.bytes_written * 11 / 10);
}

TEST_P(ArrayStreams, StoredCellsStayOnTheirRanks) {
  const Array x = sample_array(rt(), {40, 100, 16}, DType::float32);
  const std::uint64_t before = settled_stats().bytes_from_other_ranks;
  Index shown = 0;
  to_boxes(
      x, [&](const ArrayBox& box, auto /*cells*/) { shown += box.size(); },
      BoxReceivers::every_rank);
  EXPECT_GT(shown, x.size() / job_size() / 2);
  EXPECT_EQ(settled_stats().bytes_from_other_ranks, before);
}

TEST_P(ArrayStreams, AFailingCallbackFailsEveryRank) {
  struct Own {};
  const Array x = zeros(rt(), {4000, 16}).eval();
  const auto expect_failure = [&](int culprit, const auto& stream) {
    const auto fail = [&](const ArrayBox& /*box*/, auto /*cells*/) {
      if (job_rank() == culprit) throw Own{};
    };
    if (job_rank() == culprit) {
      EXPECT_THROW(stream(fail), Own);
    } else {
      EXPECT_THROW(stream(fail), RemoteError);
    }
  };
  expect_failure(job_size() - 1,
                 [&](auto fail) { std::ignore = from_boxes(rt(), x.shape(), x.dtype(), fail); });
  expect_failure(0, [&](auto fail) { to_boxes(x, fail); });
  expect_failure(job_size() - 1,
                 [&](auto fail) { to_boxes(x + 1, fail, BoxReceivers::every_rank); });
  EXPECT_THAT(failure_of<ArgumentError>([&] {
                to_boxes(x, [&](const ArrayBox& /*box*/, auto /*cells*/) { sum(x).eval(); });
              }),
              HasSubstr("a callback must not"));
  EXPECT_EQ(sum(x + 1).item<double>(), 64000);
}

TEST_P(ArrayStreams, AnyByteButZeroIsTrueAndBadArgumentsAreRefused) {
  const auto sevens = [](const ArrayBox& /*box*/, auto cells) {
    std::ranges::fill(cells, std::byte{7});
  };
  EXPECT_THAT(cell_bytes_of(from_boxes(rt(), {2, 3}, DType::boolean, sevens)), Each('\1'));
  EXPECT_THROW((void)from_boxes(rt(), {2, -3}, DType::int8, sevens), ShapeError);
  EXPECT_THROW((void)from_boxes(rt(), {Index{1} << 55U}, DType::int8, sevens), OutOfMemory);
  EXPECT_THROW((void)from_boxes(rt(), {2}, DType::int8, nullptr), ArgumentError);
  EXPECT_THROW(to_boxes(Array(), [](auto&&...) {}), ArgumentError);
}

}  // namespace
}  // namespace spillway::test
