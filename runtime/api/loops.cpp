// parfor, and how the results of parfor_map reach every rank.
#include <algorithm>
#include <mutex>
#include <spillway/errors.hpp>
#include <spillway/runtime.hpp>

#include "runtime/engine.hpp"
#include "runtime/evaluate.hpp"
#include "runtime/graph/build.hpp"
#include "runtime/graph/iteration.hpp"
#include "runtime/graph/sparse_layout.hpp"
#include "scheduler/loop.hpp"

namespace spillway {
namespace {

using detail::Engine;
using detail::Handle;
using detail::ResultParts;
using runtime::Iteration;
using LoopResults = scheduler::Cluster::LoopResults;

void run_loop(Engine& engine, Index begin, Index end, const std::function<void(Index)>& body,
              const ParforOptions& options, const LoopResults& results) {
  if (Iteration::current_id() != 0) {
    for (Index i = begin; i < end; ++i) body(i);
    return;
  }
  if (begin == end) return;
  scheduler::Cluster* cluster = engine.together();
  runtime::evaluate_reachable(engine.pending());
  const auto run_privately = [&body](Index i) {
    Iteration iteration;
    body(i);
    runtime::evaluate_reachable(iteration.pending());
  };
  if (cluster != nullptr) return cluster->run_loop(begin, end, run_privately, options, results);
  scheduler::run_loop(begin, end, run_privately, options, engine.pool().size());
}

/// Gives a stored result a node of its own, as it has on the ranks that did not compute it. Later
/// plans, and so later bits, then do not depend on where it came from.
void detach(Handle& matrix) {
  const detail::Node& node = *matrix.node;
  matrix.node = std::make_shared<detail::Node>(
      node.engine(), node.type(), node.layout(), Iteration::state_of(matrix.node),
      node.sparse() != nullptr ? node.sparse()->layout : nullptr);
}

std::vector<const Handle*> assigned(const ResultParts& parts) {
  std::vector<const Handle*> matrices(parts.matrices.begin(), parts.matrices.end());
  std::erase_if(matrices, [](const Handle* matrix) { return !matrix->node; });
  return matrices;
}

void put_matrix(device::Packer& to, Engine& engine, const Handle& matrix) {
  to.put(matrix.node != nullptr);
  if (!matrix.node) return;
  if (matrix.node->engine().get() != &engine) {
    throw ArgumentError{"parfor_map: a body returned a matrix of another runtime"};
  }
  to.put(matrix.transposed).put(matrix.node->type()).put(matrix.node->layout());
  const detail::Node::Sparse* sparse = matrix.node->sparse();
  to.put(sparse != nullptr);
  if (sparse != nullptr) {
    to.put(sparse->layout->panels).put(sparse->layout->tiles.size());
    for (const runtime::SparseTile& tile : sparse->layout->tiles) to.put(tile);
  }
  const runtime::BlocksPtr blocks = matrix.node->state().blocks;
  for (const auto& block : *blocks) engine.cluster()->blocks().put(to, block);
}

Handle get_matrix(device::Unpacker& from, const runtime::EnginePtr& engine) {
  if (!from.get<bool>()) return {};
  const auto transposed = from.get<bool>();
  const auto type = from.get<detail::ElementType>();
  const auto layout = from.get<runtime::Layout>();
  std::shared_ptr<runtime::SparseLayout> sparse;
  if (from.get<bool>()) {
    sparse = std::make_shared<runtime::SparseLayout>();
    sparse->panels = from.get<runtime::Cuts>();
    sparse->tiles.resize(from.get<std::size_t>());
    for (runtime::SparseTile& tile : sparse->tiles) tile = from.get<runtime::SparseTile>();
  }
  runtime::Blocks blocks(sparse ? 2 * std::ssize(sparse->tiles) : layout.block_count());
  for (auto& block : blocks) block = engine->cluster()->blocks().get(from);
  const detail::Node::State state{nullptr, engine->publish(std::move(blocks))};
  return {std::make_shared<detail::Node>(engine, type, layout, state, std::move(sparse)),
          transposed};
}

}  // namespace

std::size_t Runtime::count_iterations(Index begin, Index end) {
  scheduler::check_loop(begin, end, {});
  return static_cast<std::size_t>(end - begin);
}

void Runtime::parfor(Index begin, Index end, const std::function<void(Index)>& body,
                     ParforOptions options) {
  Engine& state = *engine();
  scheduler::check_loop(begin, end, options);
  if (!body) throw ArgumentError{"parfor: the body is an empty function"};
  run_loop(state, begin, end, body, options, {});
}

void Runtime::map_loop(Index begin, Index end, const std::function<void(Index)>& body,
                       const std::function<ResultParts(Index)>& parts_of,
                       const ParforOptions& options) {
  Engine& state = *engine();
  scheduler::check_loop(begin, end, options);
  const bool shared = state.together() != nullptr;
  std::vector<char> ran_here(end - begin);
  const auto run = [&](Index i) {
    body(i);
    const ResultParts parts = parts_of(i);
    detail::eval(assigned(parts));
    for (Handle* matrix : parts.matrices) {
      if (matrix->node) detach(*matrix);
    }
    ran_here[i - begin] = 1;
  };
  const auto put = [&](device::Packer& to) {
    for (Index i = begin; i < end; ++i) {
      if (ran_here[i - begin] == 0) continue;
      const ResultParts parts = parts_of(i);
      to.put(i);
      for (const auto number : parts.numbers) to.append(number);
      for (const Handle* matrix : parts.matrices) put_matrix(to, state, *matrix);
    }
  };
  const auto get = [&](device::Unpacker& from) {
    while (!from.done()) {
      const ResultParts parts = parts_of(from.get<Index>());
      for (const auto number : parts.numbers) {
        std::ranges::copy(from.next(number.size()), number.begin());
      }
      for (Handle* matrix : parts.matrices) *matrix = get_matrix(from, engine_);
    }
  };
  if (shared) {
    const ResultParts form = begin < end ? parts_of(begin) : ResultParts{};
    state.cluster()->rounds().mix(form.matrices.size());
    for (const auto number : form.numbers) state.cluster()->rounds().mix(number.size());
  }
  run_loop(state, begin, end, run, options, {put, get});
}

}  // namespace spillway
