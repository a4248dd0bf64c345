// The kernels' library, called as the scheduler calls it.
#include "kernels/library.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <spillway/errors.hpp>

#include "device/buffer.hpp"
#include "kernels/factor/problems.hpp"
#include "kernels/fused/problems.hpp"
#include "kernels/fused/program.hpp"
#include "kernels/moves/problems.hpp"
#include "kernels/nn/problems.hpp"
#include "kernels/sparse/problems.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/gpu.hpp"

namespace spillway::kernels {
namespace {

class KernelLibrary : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") SPILLWAY_REQUIRE_GPU();
    pool_ = std::make_unique<device::ContextPool>(GetParam() == "cuda" ? "cuda:0" : "cpu", 1);
    library_ = make_library(*pool_, {});
  }

  Library& library() { return *library_; }

  template <class T>
  std::byte* upload(const std::vector<T>& cells) {
    auto& block =
        blocks_.emplace_back((*pool_)[0], std::max<std::size_t>(cells.size() * sizeof(T), 1));
    block.copy_in(std::as_bytes(std::span(cells)));
    return block.data();
  }

  template <class T>
  std::vector<T> download(const std::byte* block, std::size_t count) {
    std::vector<T> cells(count);
    std::ranges::find(blocks_, block, &device::Buffer<std::byte>::data)
        ->copy_out(std::as_writable_bytes(std::span(cells)));
    return cells;
  }

  device::Launch bind(const device::Call& call, const device::Addresses& inputs,
                      std::byte* output) {
    std::byte* scratch =
        call.scratch_bytes == 0 ? nullptr : upload(std::vector<char>(call.scratch_bytes));
    return {call.arguments, inputs, {output}, scratch, nullptr, call.parameters};
  }

  void run(const device::Kernel& kernel, const std::vector<device::Launch>& batch) {
    device::Stream& stream = (*pool_)[0].compute_stream(0);
    (*pool_)[0].thread().call([&] { kernel.launch(stream, batch); });
    stream.synchronize();
  }

  void run(const device::Call& call, const device::Addresses& inputs, std::byte* output) {
    run(*call.kernel, {bind(call, inputs, output)});
  }

  /// A tile away from the matrix's corner, with an entry in one cell of each `spacing`.
  struct ListedTile {
    sparse::TileShape shape;
    std::vector<Index> keys;  ///< Its entries' places in the tile, row by row.
    std::byte* pattern;
  };

  ListedTile make_tile(Index spacing) {
    const sparse::Box box{1000, 50, 300, 40};
    std::vector<Index> keys;
    for (Index key = 5; key < box.rows * box.cols; key += spacing) keys.push_back(key);
    const sparse::TileShape shape{box, static_cast<Index>(keys.size())};
    std::byte* pattern = upload(std::vector<int>(shape.pattern_words()));
    run(library().call(ElementType::float64, sparse::FillPattern{shape, 0, box.cols}),
        {upload(keys)}, pattern);
    return {shape, keys, pattern};
  }

 private:
  std::unique_ptr<device::ContextPool> pool_;
  std::unique_ptr<Library> library_;
  std::deque<device::Buffer<std::byte>> blocks_;
};

INSTANTIATE_TEST_SUITE_P(, KernelLibrary, testing::Values("cpu", "cuda"),
                         [](const auto& test) { return test.param; });

struct Unregistered {};

TEST_P(KernelLibrary, RefusesAProblemThatHasNoKernel) {
  EXPECT_THAT(test::failure_of<DeviceError>([&] { return library().call(Unregistered{}); }),
              testing::AllOf(testing::HasSubstr("no kernel"), testing::HasSubstr("Unregistered")));
}

TEST_P(KernelLibrary, HasOneKernelForEachName) {
  const auto kernel_for = [&](ElementType type, Index count) {
    return library().call(type, sparse::SortRun{count}).kernel;
  };
  EXPECT_EQ(kernel_for(ElementType::float32, 5), kernel_for(ElementType::int64, 9));
  EXPECT_EQ(kernel_for(ElementType::float32, 5)->name(), "sparse: sort");
  const factor::Problem svd{.routine = factor::Routine::svd, .rows = 4, .cols = 4};
  EXPECT_EQ(library().call(svd).kernel->name(), "svd");
  if (GetParam() == "cuda" && !SPILLWAY_HAS_CUDNN) return;
  EXPECT_EQ(library().call(nn::Pooling{ElementType::float32, true, false, {}}).kernel->name(),
            "max_pool2d");
  EXPECT_EQ(library().call(nn::Pooling{ElementType::float32, false, true, {}}).kernel->name(),
            "average_pool2d_backward");
}

TEST_P(KernelLibrary, AFusedCallRunsAgainWithOtherScalars) {
  Program program{.instructions = {{.varies = true},
                                   {.code = Code::scalar},
                                   {.code = Code::map,
                                    .varies = true,
                                    .operation = Operation::multiply,
                                    .operands = {0, 1}}},
                  .outputs = {{.value = 2}},
                  .input_count = 1,
                  .scalar_count = 1};
  device::Call call = library().region(program).call({.rows = 2, .cols = 1, .inputs = {{0, 1, 0}}});
  std::byte* input = upload<double>({1, 2});
  std::vector<device::Launch> batch;
  const auto factor_of = [](std::size_t job) { return job < 200 ? 3.0 : static_cast<double>(job); };
  for (std::size_t i = 0; i < device::Kernel::largest_batch; ++i) {
    call.parameters =
        std::make_shared<std::vector<std::uint64_t>>(1, std::bit_cast<std::uint64_t>(factor_of(i)));
    batch.push_back(bind(call, {input}, upload<double>({0, 0})));
  }
  run(*call.kernel, batch);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    EXPECT_THAT(download<double>(batch[i].outputs[0], 2),
                testing::ElementsAre(factor_of(i), 2 * factor_of(i)));
  }
}

/// Up the tree of a `MergeProblem`, taking the parts in their order.
double sum_in_pairs(std::uint64_t slots, unsigned first, unsigned size, const double*& part) {
  if (size == 1) return *part++;
  const double left = sum_in_pairs(slots, first, size / 2, part);
  const unsigned middle = first + size / 2;
  return (slots >> middle & 1U) == 0 ? left : left + sum_in_pairs(slots, middle, size / 2, part);
}

TEST_P(KernelLibrary, MergesGoPairByPairWhereverTheirPartsLie) {
  constexpr std::size_t part_cells = 300;
  constexpr std::size_t count = MergeProblem::max_parts;
  std::vector<double> cells(count * part_cells);
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = 1.0 / static_cast<double>(i % 997 + 3);
  std::byte* shared = upload(cells);

  // More lists of parts than one launch holds, among merges of other shapes and sizes.
  std::vector<std::uint64_t> trees{1,     3,       0x17,        0xFF,
                                   0x1FF, 0x111F7, 0x100010117, 0xD101000100000001};
  trees.resize(20, ~std::uint64_t{0});
  std::vector<device::Launch> batch;
  std::vector<std::vector<double>> wanted;
  for (std::size_t turn = 0; turn < trees.size(); ++turn) {
    const std::size_t length = turn % 9 == 8 ? 1 : part_cells;
    MergeProblem problem{{Reduction::sum}, static_cast<Index>(length), true, 1, {}, trees[turn]};
    for (int i = 0; i < std::popcount(trees[turn]); ++i) {
      problem.parts.push_back({1, i * (turn % 4 * 2 + 1) % count * part_cells * sizeof(double)});
    }
    std::vector<double>& sums = wanted.emplace_back();
    for (std::size_t cell = 0; cell < length; ++cell) {
      std::vector<double> parts;
      parts.reserve(problem.parts.size());
      for (const auto& part : problem.parts)
        parts.push_back(cells[part.offset_bytes / sizeof(double) + cell]);
      const double* next = parts.data();
      sums.push_back(sum_in_pairs(trees[turn], 0, count, next));
    }
    batch.push_back(
        bind(library().call(problem), {nullptr, shared}, upload(std::vector<double>(length))));
  }
  run(*library().call(MergeProblem{}).kernel, batch);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    EXPECT_EQ(download<double>(batch[i].outputs[0], wanted[i].size()), wanted[i]) << i;
  }
}

/// For tiles that keep row offsets, that list rows, and that are thin.
constexpr std::array<Index, 3> spacings{3, 97, 1001};

TEST_P(KernelLibrary, ListsOnlySomeRowsOfATile) {
  for (const Index spacing : spacings) {
    const auto [shape, keys, pattern] = make_tile(spacing);
    std::vector<float> values(keys.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 5);
    for (const auto& [first_row, end_row] : {std::pair(0, 300), {17, 130}, {299, 300}, {8, 8}}) {
      const Index first = std::ranges::lower_bound(keys, first_row * 40) - keys.begin();
      const Index end = std::ranges::lower_bound(keys, end_row * 40) - keys.begin();
      std::byte* found = upload<Index>({-1, -1});
      run(library().call(ElementType::float32, sparse::FindRows{shape, first_row, end_row}),
          {pattern}, found);
      EXPECT_THAT(download<Index>(found, 2), testing::ElementsAre(first, end));

      std::vector<Index> wanted(end - first + 1, 77);
      std::byte* listed = upload(wanted);
      for (Index i = first; i < end; ++i)
        wanted[i - first] = keys[i] % 40 >= 10 && values[i] != 0 ? keys[i] : -1;
      const sparse::ListTile list{
          shape, {40, 1, -40050}, {0, 60, 2000, 99}, true, first_row, end_row, first};
      run(library().call(ElementType::float32, list), {pattern, upload(values)}, listed);
      EXPECT_EQ(download<Index>(listed, wanted.size()), wanted) << spacing << ", " << first_row;
    }
  }
}

TEST_P(KernelLibrary, DropsTheEntriesInAnyBox) {
  std::vector<sparse::Box> cells(4096);
  for (Index i = 0; i < 4096; ++i) cells[i] = {1000 + i * 7 % 300, 50 + i * 11 % 37, 1, 1};
  const std::vector<std::vector<sparse::Box>> cases{
      {},
      {{1000, 50, 300, 40}},
      {{1010, 55, 100, 20}, {1020, 60, 0, 5}, {1050, 70, 250, 20}, {1000, 55, 1, 1}},
      cells};
  for (const Index spacing : spacings) {
    const auto [shape, keys, pattern] = make_tile(spacing);
    for (const std::vector<sparse::Box>& boxes : cases) {
      std::vector<bool> dropped(shape.box.rows * shape.box.cols);
      for (const sparse::Box& box : boxes) {
        for (Index row = box.row - 1000; row < box.row - 1000 + box.rows; ++row) {
          std::fill_n(dropped.begin() + row * 40 + box.col - 50, box.cols, true);
        }
      }
      std::vector<Index> wanted = keys;
      for (Index& key : wanted) key = dropped[key] ? -1 : key;
      std::byte* block = upload(keys);
      run(library().call(ElementType::int64, sparse::DropBoxes{shape, boxes}), {pattern, block},
          block);
      EXPECT_EQ(download<Index>(block, keys.size()), wanted) << spacing << ", " << boxes.size();
    }
  }
}

}  // namespace
}  // namespace spillway::kernels
