// The cores share out a batch's matrices, and the tiles of large products.
#include <algorithm>
#include <array>
#include <vector>

#include "device/sizes.hpp"
#include "kernels/batch/routines.hpp"
#include "kernels/families.hpp"
#include "kernels/machine/cpu_kernel.hpp"
#include "kernels/product/cpu_gemm.hpp"

namespace spillway::kernels::batch {
namespace {

using cpu::Operand;
using device::ceil_div;

/// A team of one.
struct Core {
  template <class Body>
  static void each(int count, const Body& body) {
    for (int i = 0; i < count; ++i) body(i);
  }
  template <class Number, class Of>
  static Number greatest(int count, Number least, const Of& of) {
    for (int i = 0; i < count; ++i) least = std::max<Number>(least, of(i));
    return least;
  }
};

/// Those that are worth a core, given the work of each.
Index fewest_shared(Index steps) {
  return ceil_div(static_cast<Index>(cpu::fewest_shared_steps), steps);
}

class CpuFactorKernel final : public cpu::CpuKernel<> {
 public:
  [[nodiscard]] std::string_view name() const override { return Factor::kernel_name; }

 private:
  void run(const device::Launch& launch) const override {
    const Job job = job_of(launch);
    const Factor& problem = job.problem;
    *job.verdict = 0;
    const Index least = fewest_shared(Index{32} * problem.rows * (problem.cols + problem.sides));
    cpu::share_out(0, problem.count, least, [&](Index first, Index last) {
      std::vector<double> room(problem.room_bytes() / sizeof(double));
      with_routine(problem, [&]<class Kind, class T>(Kind /*routine*/, T /*cell*/) {
        for (Index place = first; place < last; ++place) {
          factor_item<Kind::value, T>(Core{}, job, place, reinterpret_cast<std::byte*>(room.data()),
                                      probe_.cells);
        }
      });
    });
  }

  Probe probe_;
};

/// The cells in their result's type: where they are, or else in `room`.
template <class Result, class T>
Operand<Result> widened(Operand<T> from, Index rows, Index cols, std::vector<Result>& room) {
  if constexpr (std::is_same_v<T, Result>) {
    return from;
  } else {
    const bool is_turned = from.col != 1;
    if (is_turned) {
      from = from.transposed();
      std::swap(rows, cols);
    }
    room.resize(rows * cols);
    for (Index row = 0; row < rows; ++row) {
      const T* cells = from.from(row, 0).cells;
      for (Index col = 0; col < cols; ++col) room[row * cols + col] = convert<Result>(cells[col]);
    }
    const Operand<Result> wide{room.data(), cols, 1};
    return is_turned ? wide.transposed() : wide;
  }
}

template <class T, class Result>
class CpuProduct {
 public:
  explicit CpuProduct(const device::Launch& launch)
      : problem_(launch.arguments_as<Product>()),
        left_(reinterpret_cast<const T*>(launch.inputs[0])),
        right_(reinterpret_cast<const T*>(launch.inputs[1])),
        result_(reinterpret_cast<Result*>(launch.outputs[0])),
        down_(ceil_div<Index>(problem_.m, side)),
        across_(ceil_div<Index>(problem_.n, side)) {}

  void run() const {
    const Index steps =
        std::min<Index>(problem_.m, side) * std::min<Index>(problem_.n, side) * (problem_.k + 4);
    cpu::share_out(0, problem_.count * down_ * across_, fewest_shared(steps),
                   [&](Index first, Index last) {
                     Rooms rooms;
                     for (Index tile = first; tile < last; ++tile) multiply(tile, rooms);
                   });
  }

 private:
  /// Of a tile of the result, and of a run of terms.
  static constexpr Index side = 512;
  using Rooms = std::array<std::vector<Result>, 2>;

  void multiply(Index tile, Rooms& rooms) const {
    const Index item = tile / (down_ * across_);
    const Index top = tile / across_ % down_ * side;
    const Index first_col = tile % across_ * side;
    const Index rows = std::min(side, problem_.m - top);
    const Index cols = std::min(side, problem_.n - first_col);
    if (is_real<T> ? problem_.is_plain() : problem_.right.first.col != 1 || cols < 8) {
      for (Index row = top; row < top + rows; ++row) {
        for (Index col = first_col; col < first_col + cols; ++col) {
          multiply_cell(problem_, left_, right_, result_, item, row, col);
        }
      }
      return;
    }
    const auto operand = [&](const T* cells, const Items& items) {
      return Operand<T>{cells + items.first.offset + item * items.step, items.first.row,
                        items.first.col};
    };
    cpu::Destination<Result> to{result_ + (item * problem_.m + top) * problem_.n + first_col,
                                problem_.n,
                                problem_.accumulate ? cpu::Update::add : cpu::Update::set};
    for (Index k = 0; k < problem_.k; k += side, to.update = cpu::Update::add) {
      const Index terms = std::min(side, problem_.k - k);
      multiply_run(
          widened(operand(left_, problem_.left).from(top, k), rows, terms, rooms[0]),
          widened(operand(right_, problem_.right).from(k, first_col), terms, cols, rooms[1]), rows,
          terms, cols, to);
    }
  }

  static void multiply_run(Operand<Result> left, Operand<Result> right, Index rows, Index terms,
                           Index cols, const cpu::Destination<Result>& to) {
    if constexpr (is_real<Result>) {
      cpu::multiply(left, right, rows, terms, cols, to);
    } else {
      for (Index row = 0; row < rows; ++row) {
        auto* const sums = reinterpret_cast<Word*>(to.from(row, 0).cells);
        if (to.update == cpu::Update::set) std::fill_n(sums, cols, 0);
        for (Index k = 0; k < terms; ++k) {
          const auto factor = static_cast<Word>(*left.from(row, k).cells);
          const Result* const cells = right.from(k, 0).cells;
          for (Index col = 0; col < cols; ++col)
            sums[col] += factor * static_cast<Word>(cells[col]);
        }
      }
    }
  }

  Product problem_;
  const T* left_;
  const T* right_;
  Result* result_;
  Index down_, across_;
};

class CpuProductKernel final : public cpu::CpuKernel<> {
 public:
  [[nodiscard]] std::string_view name() const override { return Product::kernel_name; }

 private:
  void run(const device::Launch& launch) const override {
    with_product_types(launch.arguments_as<Product>().type,
                       [&]<class T, class Result>(T /*cell*/, Result /*total*/) {
                         CpuProduct<T, Result>(launch).run();
                       });
  }
};

}  // namespace

void add_cpu_kernels(Registry& registry) {
  registry.add<Product>(
      std::shared_ptr<const device::Kernel>(std::make_shared<CpuProductKernel>()));
  add_factor_kernel(registry, std::make_shared<CpuFactorKernel>());
}

}  // namespace spillway::kernels::batch
