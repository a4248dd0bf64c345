// A program's callback as a kernel.
#include <fmt/format.h>

#include <shared_mutex>
#include <spillway/errors.hpp>

#include "device/guest.hpp"
#include "device/parallel.hpp"
#include "runtime/core/refusal.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/interop/streams.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/rearrange.hpp"
#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

using Callback = std::function<void(BlockContext&, RawViews)>;

/// The views of one call, less their addresses.
struct CallbackViews {
  Index block = 0;
  std::vector<BlockView<std::byte>> views;
  std::vector<std::optional<std::size_t>> offsets;  ///< In bytes; unset for an input with no cells.
};

class CallbackKernel final : public device::Kernel {
 public:
  CallbackKernel(const MapOptions& options, const Callback& callback)
      : name_(options.name), scratch_bytes_(options.scratch.count), callback_(&callback) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::size_t batch_limit() const override { return 16; }
  [[nodiscard]] bool is_pure() const override { return false; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    const std::shared_lock calling(calls_mutex_);
    if (callback_ != nullptr && stream.context().properties().kind == device::DeviceKind::cpu) {
      stream.synchronize();
      device::parallel_for(std::size_t{0}, batch.size(),
                           [&](std::size_t i) { call(stream, batch[i]); });
    } else if (callback_ != nullptr) {
      for (const device::Launch& job : batch) call(stream, job);
    }
  }

  /// Waits for the calls that are under way, and allows no more.
  void close() {
    const std::lock_guard lock(calls_mutex_);
    callback_ = nullptr;
  }

  /// What the callback threw for the first block, of those for which it did.
  [[nodiscard]] std::exception_ptr failure() const {
    const std::lock_guard lock(failure_mutex_);
    return failure_;
  }

 private:
  void call(device::Stream& stream, const device::Launch& job) const {
    if (failure()) return;
    const auto& [block, shapes, offsets] = job.arguments_as<CallbackViews>();
    std::vector<BlockView<std::byte>> views = shapes;
    views[0].data = job.outputs[0];
    for (std::size_t i = 0, input = 0; i < offsets.size(); ++i) {
      if (const auto offset = offsets[i]) views[i + 1].data = job.inputs[input++] + *offset;
    }
    try {
      Refusal refusal;
      refusal.set(std::make_exception_ptr(ArgumentError{
          name_ + ": a callback must not compute or read matrices, or make kernels"}));
      const std::shared_ptr<void> visit = device::host_guest(stream);
      BlockContext context = StreamAccess::block_context(stream, {job.scratch, scratch_bytes_});
      {
        const device::ForkBarrier barrier("a callback of map_blocks");
        (*callback_)(context, views);
      }
      device::check_guest_launches(stream);
    } catch (...) {
      const std::lock_guard lock(failure_mutex_);
      if (failure_ && failed_block_ < block) return;
      failure_ = std::current_exception();
      failed_block_ = block;
    }
  }

  std::string name_;
  std::size_t scratch_bytes_;
  mutable std::shared_mutex calls_mutex_;
  const Callback* callback_;
  mutable std::mutex failure_mutex_;
  mutable std::exception_ptr failure_;
  mutable Index failed_block_ = 0;
};

void check_inputs(const MapOptions& options, const std::vector<MapInput>& inputs) {
  const Handle& first = inputs[0].matrix;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& [matrix, whole] = inputs[i];
    check_together(options.name, first, matrix);
    if (whole || (rows(matrix) == rows(first) && (options.cols || cols(matrix) == cols(first)))) {
      continue;
    }
    throw ShapeError{fmt::format("{}: input {} is {}, but input 0 is {}", options.name, i,
                                 shape_of(matrix), shape_of(first))};
  }
  std::ignore = device::checked_bytes(options.scratch.count, 1);
}

/// The first input's cuts, with as many more as it takes for each operand's part to fit a block.
Layout result_layout(const MapOptions& options, ElementType type,
                     const std::vector<MapInput>& inputs) {
  const Engine& engine = *inputs[0].matrix.node->engine();
  Layout layout = layout_of(inputs[0].matrix);
  if (!options.cols) return fitted(engine, ElementType::float64, layout);
  layout.cols = Cuts(*options.cols);
  // Narrower cells are cut as those of `float` are.
  const auto bytes_of = [](ElementType cells) { return std::max(size_of(cells), sizeof(float)); };
  std::size_t row_bytes = *options.cols * bytes_of(type);
  for (const auto& [matrix, whole] : inputs) {
    if (!whole) row_bytes = std::max(row_bytes, cols(matrix) * bytes_of(matrix.node->type()));
  }
  while (layout.rows.longest() > 1 &&
         layout.rows.longest() * row_bytes > engine.settings().block_bytes) {
    layout.rows = layout.rows.halved();
  }
  return layout;
}

BlockView<std::byte> view_of(const Rect& rect, Index stride) {
  return {nullptr,         rect.rows.size(), rect.cols.size(), std::max(stride, rect.cols.size()),
          rect.rows.begin, rect.cols.begin};
}

/// Adds an input's view to a call, by way of a copy if its rows are not contiguous.
void add_view(CallbackViews& call, Blocks& blocks, const Input& source, const Rect& rect,
              Step& step) {
  if (rect.empty()) {
    call.views.push_back(view_of(rect, 0));
    call.offsets.emplace_back();
    return;
  }
  Tile tile = source.tile(rect, step);
  if (tile.strides.col != 1 && rect.cols.size() > 1) {
    tile = Tile::of(source.block(rect, step), rect, rect);
  }
  call.views.push_back(view_of(rect, tile.strides.row));
  call.offsets.emplace_back(tile.strides.offset * size_of(source.type()));
  blocks.push_back(std::move(tile.block));
}

class MapBlocks final : public WholeOp {
 public:
  MapBlocks(std::shared_ptr<CallbackKernel> kernel, const MapOptions& options,
            std::vector<bool> is_whole, Index blocks)
      : kernel_(std::move(kernel)),
        takes_rows_(options.cols.has_value()),
        scratch_bytes_(options.scratch.count),
        is_whole_(std::move(is_whole)),
        blocks_(blocks) {}

  [[nodiscard]] std::string_view name() const override { return kernel_->name(); }
  void describe(Key& key) const override {
    key.add(name(), takes_rows_, scratch_bytes_);
    for (const bool whole : is_whole_) key.add(whole);
  }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    return {is_whole_[input] ? static_cast<double>(blocks_) : 1};
  }

  [[nodiscard]] std::optional<Window> window(std::size_t input,
                                             const Layout& /*of_input*/) const override {
    Window window = is_whole_[input] ? Window::of_all()
                    : takes_rows_    ? Window::of_rows()
                                     : Window{};
    window.replays = false;  // Each call has its own callback.
    return window;
  }

  BlockTable lower(Builder& builder) const override {
    return builder.pass_over_result([&](const Rect& rect, Step& step) {
      CallbackViews call{builder.layout().find(rect), {view_of(rect, 0)}, {}};
      Blocks operands;
      for (std::size_t i = 0; i < builder.input_count(); ++i) {
        const Input source = builder.input(i);
        const Rect its = source.layout().whole();
        add_view(call, operands, source,
                 is_whole_[i] ? its : Rect{rect.rows, takes_rows_ ? its.cols : rect.cols}, step);
      }
      BlockPtr result = step.make_block(builder.type(), rect.cells());
      step.add(kernels::make_call(kernel_, std::move(call), scratch_bytes_), std::move(operands),
               {result});
      return result;
    });
  }

 private:
  std::shared_ptr<CallbackKernel> kernel_;
  bool takes_rows_;
  std::size_t scratch_bytes_;
  std::vector<bool> is_whole_;
  Index blocks_;
};

}  // namespace

Handle map_blocks(const MapOptions& options, ElementType type, const std::vector<MapInput>& inputs,
                  const Callback& callback) {
  check_inputs(options, inputs);
  const Handle& first = inputs[0].matrix;
  const EnginePtr engine = first.node->engine();
  const Layout fresh =
      new_layout(options.name, *engine, type, rows(first), options.cols.value_or(cols(first)));
  if (fresh.cells() == 0) return make_constant(engine, type, fresh, 0);
  std::vector<const Handle*> matrices;
  matrices.reserve(inputs.size());
  for (const MapInput& input : inputs) matrices.push_back(&input.matrix);
  return call("map_blocks", matrices, [&] {
    const Layout layout = result_layout(options, type, inputs);
    std::vector<Handle> sources;
    std::vector<bool> is_whole;
    for (const auto& [matrix, whole] : inputs) {
      const Handle dense = sparse::as_dense(matrix);
      sources.push_back(whole ? rearrange(dense, {Cuts(rows(dense)), Cuts(cols(dense))}) : dense);
      is_whole.push_back(whole);
    }
    const auto kernel = std::make_shared<CallbackKernel>(options, callback);
    const std::shared_ptr<void> closer(nullptr, [&](void* /*nothing*/) { kernel->close(); });
    OpPtr op = make_op<MapBlocks>(kernel, options, std::move(is_whole), layout.block_count());
    Handle result = make_node(type, layout, {std::move(op), std::move(sources)});
    // The callback is the caller's, and may not be called once this has returned.
    const BlocksPtr blocks = blocks_of(result);
    engine->on_every_rank("calling map_blocks", [&] {
      Blocks known;
      blocks->for_each_known([&](auto /*index*/, const BlockPtr& its) { known.push_back(its); });
      for (const BlockPtr& block : engine->own_blocks(std::move(known))) {
        std::ignore = engine->scheduler().outcome(*block);
      }
      if (const std::exception_ptr failure = kernel->failure()) std::rethrow_exception(failure);
    });
    return result;
  });
}

}  // namespace spillway::detail
