#include <fmt/core.h>

#include <algorithm>
#include <spillway/errors.hpp>
#include <spillway/runtime.hpp>

#include "kernels/dispatch.hpp"
#include "runtime/api/checks.hpp"
#include "runtime/engine.hpp"
#include "runtime/evaluate.hpp"
#include "runtime/files/source.hpp"
#include "runtime/graph/iteration.hpp"
#include "runtime/host_transfer.hpp"
#include "runtime/report.hpp"
#include "scheduler/loop.hpp"

namespace spillway {

Runtime::Runtime(Options options)
    : engine_(std::make_shared<detail::Engine>(runtime::with_environment(std::move(options)))) {}

Runtime::Runtime(Runtime&&) noexcept = default;
Runtime& Runtime::operator=(Runtime&&) noexcept = default;
Runtime::~Runtime() = default;

const std::shared_ptr<detail::Engine>& Runtime::engine() const {
  if (!engine_) throw ArgumentError{"this Runtime has been moved from"};
  return engine_;
}

// A runtime's matrices are all within its own process.
// NOLINTBEGIN(readability-convert-member-functions-to-static)
int Runtime::rank() const { return 0; }
int Runtime::ranks() const { return 1; }
// NOLINTEND(readability-convert-member-functions-to-static)

int Runtime::device_count() const { return static_cast<int>(engine()->pool().size()); }

std::vector<std::string> Runtime::device_names() const {
  std::vector<std::string> names(engine()->pool().size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = engine_->pool()[i].properties().name;
  return names;
}

Stats Runtime::stats() const { return runtime::summarise(engine()->scheduler().counters()); }
void Runtime::reset_stats() { engine()->scheduler().reset_counters(); }
void Runtime::wait() { engine()->scheduler().wait(); }
void Runtime::release_cached_memory() { engine()->scheduler().release_cached(); }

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
  return runtime::make_node(
      engine_, type, layout,
      {{.kind = runtime::Kind::map, .operation = distribution},
       {runtime::make_number(engine_, ElementType::int64, seed), runtime::make_iota(engine_, rows),
        runtime::make_transpose(runtime::make_iota(engine_, cols))}});
}

detail::Handle Runtime::upload(ElementType type, Index rows, Index cols, const void* cells,
                               std::size_t count) {
  const runtime::Layout layout = runtime::new_layout("from_host", *engine(), type, rows, cols);
  runtime::check_cell_count("from_host", layout, count);
  return runtime::upload(engine_, type, layout, cells);
}

detail::Handle Runtime::read_file(ElementType type, const std::filesystem::path& path,
                                  const ReadOptions& options) {
  const files::Source source = files::open_source(path, options, type, {});
  if (source.index() != 0) throw FileError{path.string() + ": only CSV and .npy can be read"};
  files::DenseSource& table = *std::get<0>(source);
  const auto count = static_cast<std::size_t>(table.rows() * table.cols());
  std::vector<std::byte> cells(count * kernels::size_of(type));
  table.read(0, table.rows(), 0, table.cols(), cells.data());
  return upload(type, table.rows(), table.cols(), cells.data(), count);
}

void Runtime::check_row_length(std::size_t row, std::size_t length, std::size_t width) {
  if (length == width) return;
  throw ShapeError{
      fmt::format("from_rows: row {} has {} cells, but row 0 has {}", row, length, width)};
}

std::size_t Runtime::count_iterations(Index begin, Index end) {
  scheduler::check_loop(begin, end, {});
  return static_cast<std::size_t>(end - begin);
}

void Runtime::parfor(Index begin, Index end, const std::function<void(Index)>& body,
                     ParforOptions options) {
  detail::Engine& state = *engine();
  scheduler::check_loop(begin, end, options);
  if (!body) throw ArgumentError{"parfor: the body is an empty function"};
  if (runtime::Iteration::current_id() != 0) {
    for (Index i = begin; i < end; ++i) body(i);
    return;
  }
  if (begin == end) return;
  runtime::evaluate_reachable(state.pending());
  const auto run_privately = [&body](Index i) {
    runtime::Iteration iteration;
    body(i);
    runtime::evaluate_reachable(iteration.pending());
  };
  scheduler::run_loop(begin, end, run_privately, options, state.pool().size());
}

}  // namespace spillway
