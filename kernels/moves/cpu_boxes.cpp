// A box is copied as rectangles of two of its axes.
#include <algorithm>
#include <utility>

#include "device/sizes.hpp"
#include "kernels/machine/cpu_kernel.hpp"
#include "kernels/moves/boxes.hpp"
#include "kernels/moves/cpu_moves.hpp"
#include "kernels/moves/problems.hpp"

namespace spillway::kernels::moves {
namespace {

class BoxCopy {
 public:
  BoxCopy(ElementType type, BoxProblem::Box box, const std::byte* from, std::byte* to)
      : type_(type), from_(from + box.from * size_of(type)), to_(to + box.to * size_of(type)) {
    if (box.axes.back().to != 1) box.axes.push_back({1, 1, 1});
    if (box.axes.size() == 1) box.axes.insert(box.axes.begin(), {1, 0, 0});
    const std::size_t turned = box.turned_axis();
    others_ = std::move(box.axes);
    cols_ = others_.back();
    others_.pop_back();
    auto rows = others_.begin() + static_cast<long>(std::min(turned, others_.size() - 1));
    // A call for each small rectangle would cost more than its cells.
    if (rows->extent * cols_.extent < 64) {
      rows = std::ranges::max_element(others_, {}, &BoxProblem::Axis::extent);
    }
    rows_ = *rows;
    others_.erase(rows);
  }

  void run() const {
    constexpr Index lot_cells = 32768;
    const Index width = std::min(cols_.extent, lot_cells);
    const Index height = std::min(rows_.extent, std::clamp<Index>(lot_cells / width, 32, 512));
    const Index across = device::ceil_div(cols_.extent, width);
    Index layers = 1;
    for (const BoxProblem::Axis& axis : others_) layers *= axis.extent;
    const Index count = device::ceil_div(rows_.extent, height) * across * layers;
    const Index lot = std::max<Index>(1, lot_cells / (height * width));
    cpu::for_each_index(device::ceil_div(count, lot), [&](std::size_t index) {
      const Index first = static_cast<Index>(index) * lot;
      for (Index i = first; i < std::min(count, first + lot); ++i) {
        const Index row = i / layers / across * height;
        const Index col = i / layers % across * width;
        copy(i % layers, row, col, std::min(height, rows_.extent - row),
             std::min(width, cols_.extent - col));
      }
    });
  }

 private:
  void copy(Index layer, Index row, Index col, Index height, Index width) const {
    Strides from{row * rows_.from + col * cols_.from, rows_.from, cols_.from};
    Index to = row * rows_.to + col;
    for (auto axis = others_.rbegin(); axis != others_.rend(); layer /= axis++->extent) {
      from.offset += layer % axis->extent * axis->from;
      to += layer % axis->extent * axis->to;
    }
    cpu::copy_cells(type_, to_ + to * size_of(type_), rows_.to, from_, from, height, width);
  }

  ElementType type_;
  const std::byte* from_;
  std::byte* to_;
  BoxProblem::Axis rows_{}, cols_{};
  std::vector<BoxProblem::Axis> others_;
};

class CpuBoxes final : public cpu::CpuKernel<> {
 public:
  [[nodiscard]] std::string_view name() const override { return BoxProblem::kernel_name; }

 private:
  [[nodiscard]] std::size_t steps(const device::Launch& launch) const override {
    std::size_t total = 0;
    for (const auto& box : launch.arguments_as<BoxProblem>().boxes) total += 4 * box.cells();
    return total;
  }

  void run(const device::Launch& launch) const override {
    const auto& problem = launch.arguments_as<BoxProblem>();
    for (const BoxProblem::Box& box : problem.boxes) {
      BoxCopy(problem.type, box, launch.inputs[box.input], launch.outputs[0]).run();
    }
  }
};

}  // namespace

std::shared_ptr<const device::Kernel> make_cpu_boxes() { return std::make_shared<CpuBoxes>(); }

}  // namespace spillway::kernels::moves
