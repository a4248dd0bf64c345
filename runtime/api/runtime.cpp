#include <fmt/format.h>

#include <spillway/errors.hpp>
#include <spillway/runtime.hpp>

#include "device/parallel.hpp"
#include "device/ranks/launcher.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/core/refusal.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/graph/releases.hpp"
#include "runtime/inspect/setup.hpp"
#include "runtime/inspect/stats.hpp"
#include "runtime/inspect/watch.hpp"
#include "runtime/io/host_transfer.hpp"
#include "runtime/io/local_rows.hpp"
#include "runtime/lowering/cache.hpp"
#include "runtime/ops/array/sort.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/draws.hpp"
#include "scheduler/loop.hpp"

namespace spillway {
namespace {

runtime::EnginePtr start_engine(const Options& options, runtime::Startup startup) {
  device::warn_if_pinned();
  try {
    const device::HeapReserve before_any_thread;
    device::start_thread_pool();
    auto engine = device::make_process_owned<detail::Engine>(options, startup);
    runtime::watch(*engine, options);
    return engine;
  } catch (const std::exception&) {
    startup.fail(std::current_exception());
    throw;
  }
}

}  // namespace

Runtime::Runtime(Options options) {
  options = runtime::with_environment(std::move(options));
  std::unique_ptr<device::Communicator> ranks;
  if (!options.standalone.value_or(false) && !scheduler::Alone::now()) {
    scheduler::leave_current_runtime();
    ranks = device::join_launched_ranks();
  }
  engine_ = start_engine(options, {std::move(ranks), true});
}

Runtime detail::runtime_on(const void* mpi_communicator, Options options) {
  runtime::Startup startup(device::join_ranks_of(mpi_communicator), false);
  try {
    options = runtime::with_environment(std::move(options));
  } catch (const ArgumentError&) {
    startup.fail(std::current_exception());
    throw;
  }
  return {std::in_place, start_engine(options, std::move(startup))};
}

Runtime detail::posing_runtime(int rank, int ranks, Options options) {
  if (rank < 0 || rank >= ranks || ranks < 2) {
    throw ArgumentError{fmt::format(
        "pose_as_rank: it needs one of at least 2 ranks, not rank {} of {}", rank, ranks)};
  }
  options = runtime::with_environment(std::move(options));
  options.devices = "cpu";
  options.transport = Transport::mpi;
  return {std::in_place, start_engine(options, runtime::Startup::posing(rank, ranks))};
}

Runtime detail::runtime_of(const Handle& matrix, std::string_view operation) {
  runtime::check_assigned(operation, matrix);
  return {std::in_place, matrix.node->engine()};
}

Runtime::Runtime(Runtime&&) noexcept = default;
Runtime& Runtime::operator=(Runtime&&) noexcept = default;
Runtime::~Runtime() = default;

const std::shared_ptr<detail::Engine>& Runtime::engine() const {
  if (!engine_) throw ArgumentError{"this Runtime has been moved from"};
  engine_->process().check("Runtime");
  return engine_;
}

int Runtime::rank() const { return engine()->rank(); }
int Runtime::ranks() const { return engine()->ranks(); }
Transport Runtime::transport() const { return engine()->settings().transport; }

int Runtime::device_count() const { return static_cast<int>(engine()->pool().size()); }

std::vector<std::string> Runtime::device_names() const {
  std::vector<std::string> names(engine()->pool().size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = engine_->pool()[i].properties().name;
  return names;
}

bool Runtime::on_gpu() const { return engine()->pool().kind() == device::DeviceKind::cuda; }

std::string Runtime::describe() const { return runtime::format_setup(*engine()); }

Stats Runtime::stats() const { return runtime::summarise(*engine()); }

void Runtime::reset_stats() {
  engine()->scheduler().reset_counters();
  runtime::ScheduleCache::of(*engine_).reset_counts();
  if (engine_->cluster() != nullptr) engine_->cluster()->traffic().reset();
}

void Runtime::wait() {
  runtime::Releases::catch_up(*engine());
  engine()->on_every_rank("calling wait", [this] { engine_->scheduler().wait(); });
}

void Runtime::release_cached_memory() {
  runtime::Refusal::throw_if_any();
  engine()->scheduler().release_cached();
  runtime::ScheduleCache::of(*engine_).clear();
}

detail::Handle Runtime::make_full(ElementType type, Index rows, Index cols, std::uint64_t bits) {
  return runtime::make_constant(engine(), type,
                                runtime::new_layout("full", *engine(), type, rows, cols), bits);
}

detail::Handle Runtime::make_identity(ElementType type, Index n) {
  std::ignore = runtime::new_layout("identity", *engine(), type, n, n);
  return runtime::make_cast(runtime::make_diagonal_mask(engine_, n), type);
}

detail::Handle Runtime::make_arange(ElementType type, Index n) {
  return runtime::make_cast(runtime::make_iota(engine(), n), type);
}

detail::Handle Runtime::make_random(detail::Operation distribution, ElementType type, Index rows,
                                    Index cols, std::uint64_t seed) {
  const std::string name = fmt::format("random_{}", kernels::name_of(distribution));
  const runtime::Layout layout = runtime::new_layout(name, *engine(), type, rows, cols);
  const bool is_normal = distribution == detail::Operation::normal;
  return runtime::make_draw(engine_, type, layout,
                            is_normal ? runtime::Draw::normal : runtime::Draw::uniform, seed);
}

Matrix<Index> Runtime::random_integers(Index rows, Index cols, Index low, Index high,
                                       std::uint64_t seed) {
  Index count = 0;
  if (high <= low || __builtin_sub_overflow(high, low, &count)) {
    throw ArgumentError{fmt::format("random_integers: [{}, {}) is {}", low, high,
                                    high <= low ? "empty" : "2^63 or more numbers")};
  }
  const runtime::Layout layout =
      runtime::new_layout("random_integers", *engine(), ElementType::int64, rows, cols);
  Handle offsets = runtime::make_draw_below(runtime::index_number(engine_, count), layout,
                                            runtime::Draw::integers, seed);
  Handle numbers = runtime::apply(detail::Operation::add, std::move(offsets),
                                  runtime::index_number(engine_, low));
  if (low >= 0) numbers.node->note_indices_below(high);
  return detail::Access::wrap<Index>(std::move(numbers));
}

Matrix<Index> Runtime::permutation(Index n, std::uint64_t seed) {
  const runtime::Layout layout =
      runtime::new_layout("permutation", *engine(), ElementType::int64, n, 1);
  return detail::Access::wrap<Index>(runtime::call("permutation", {}, runtime::Start::at_once, [&] {
    return runtime::array::sort(
        runtime::make_draw(engine_, ElementType::int64, layout, runtime::Draw::permutation, seed),
        per_col, runtime::array::Sorted::positions);
  }));
}

detail::Handle Runtime::upload(ElementType type, Index rows, Index cols, const void* cells,
                               std::size_t count) {
  return runtime::upload(engine(), type, rows, cols, cells, count);
}

detail::Handle Runtime::upload_local(ElementType type, Index local_rows, Index cols,
                                     const void* cells, std::size_t count) {
  return runtime::from_local_rows(engine(), type, local_rows, cols, cells, count);
}

void Runtime::check_row_length(std::size_t row, std::size_t length, std::size_t width) {
  if (length == width) return;
  throw ShapeError{
      fmt::format("from_rows: row {} has {} cells, but row 0 has {}", row, length, width)};
}

}  // namespace spillway
