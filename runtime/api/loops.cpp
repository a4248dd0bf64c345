// parfor, and how the results of parfor_map reach every rank.
#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>
#include <spillway/interruption.hpp>
#include <spillway/runtime.hpp>

#include "runtime/core/engine.hpp"
#include "runtime/graph/build.hpp"
#include "runtime/graph/iteration.hpp"
#include "runtime/graph/releases.hpp"
#include "runtime/loops/results.hpp"
#include "runtime/loops/running_loop.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "scheduler/admission.hpp"
#include "scheduler/loop.hpp"

namespace spillway {
namespace {

using detail::Engine;
using detail::Handle;
using detail::ResultParts;
using runtime::Iteration;
using LoopResults = scheduler::Cluster::LoopResults;

/// Returns whether any iteration gave to a collector.
bool run_loop(const runtime::EnginePtr& engine, Index begin, Index end,
              const std::function<void(Index)>& body, const ParforOptions& options,
              const LoopResults& results) {
  engine->refuse_if_posing("parfor");
  const Interruption none(nullptr);
  scheduler::Cluster* cluster = engine->together();
  if (cluster != nullptr) runtime::SharedCollections::of(*engine).note_loop();
  if (begin == end) return false;
  runtime::RunningLoop loop(engine, begin, end, cluster != nullptr, options);
  if (Iteration::current_id() != 0) {
    for (Index i = begin; i < end; ++i) loop.run(i, body);
    return loop.commit();
  }
  runtime::Releases::catch_up(*engine);
  runtime::settle_reachable(engine->extensions().get<runtime::PendingNodes>());
  scheduler::Admission admission(engine->scheduler());
  const device::ThreadId caller = device::this_thread_id();
  const auto run_privately = [&, label = device::current_label()](Index i) {
    const device::LabelScope scope(label);
    const device::HostActivity activity(engine->timeline(), {"iteration " + std::to_string(i)});
    const scheduler::Admission::Seat seat(admission);
    Iteration iteration(caller, engine);
    loop.run(i, body);
    runtime::settle_reachable(iteration.pending());
  };
  if (cluster == nullptr) {
    scheduler::run_loop(begin, end, run_privately, options, engine->scheduler());
  } else {
    const auto put = [&](device::Packer& to) {
      loop.put(to);
      if (results.put) results.put(to);
    };
    const auto get = [&](device::Unpacker& from) {
      loop.get(from);
      if (results.get) results.get(from);
    };
    cluster->run_loop(begin, end, run_privately, options, {put, get});
  }
  return loop.commit();
}

[[noreturn]] void refuse_local_effects(std::string_view reason) {
  throw ArgumentError{fmt::format(
      "parfor: each iteration runs on one of several ranks, and {}, so nothing that it does "
      "reaches the others. Return results through parfor_map, or gather them in a Collector made "
      "just "
      "before the loop, or set ParforOptions::rank_local if the effects are meant for one rank",
      reason)};
}

std::vector<const Handle*> assigned(const ResultParts& parts) {
  std::vector<const Handle*> matrices(parts.matrices.begin(), parts.matrices.end());
  std::erase_if(matrices, [](const Handle* matrix) { return !matrix->node; });
  return matrices;
}

}  // namespace

std::size_t Runtime::count_iterations(Index begin, Index end) {
  constexpr Index most_results = Index{1} << 32U;
  scheduler::check_loop(begin, end, {});
  if (end - begin > most_results) {
    throw ArgumentError{"parfor_map: a loop may have at most 2^32 results"};
  }
  return static_cast<std::size_t>(end - begin);
}

void Runtime::parfor(Index begin, Index end, const std::function<void(Index)>& body,
                     ParforOptions options) {
  scheduler::check_loop(begin, end, options);
  if (!body) throw ArgumentError{"parfor: the body is an empty function"};
  Engine& state = *engine();
  const auto& collections = runtime::SharedCollections::of(state);
  const bool must_collect = !options.rank_local && state.together() != nullptr;
  if (must_collect && !collections.any_alive()) refuse_local_effects("there is no Collector");
  // A loop with a collector of its own may find nothing to give it.
  const bool must_give = must_collect && begin != end && !collections.any_fresh();
  const bool gave = run_loop(engine_, begin, end, body, options, {});
  if (must_give && !gave) refuse_local_effects("none called a Collector's set or add");
}

void Runtime::map_loop(Index begin, Index end, const std::function<void(Index)>& body,
                       const detail::PartsOf& parts_of, const ParforOptions& options) {
  Engine& state = *engine();
  scheduler::check_loop(begin, end, options);
  const bool shared = state.together() != nullptr;
  std::vector<char> ran_here(end - begin);
  const auto run = [&](Index i) {
    body(i);
    const ResultParts parts = parts_of(i, {});
    detail::eval(assigned(parts));
    for (Handle* matrix : parts.matrices) {
      if (matrix->node) *matrix = runtime::detached(*matrix);
    }
    ran_here[i - begin] = 1;
  };
  const auto put = [&](device::Packer& to) {
    for (Index i = begin; i < end; ++i) {
      if (ran_here[i - begin] == 0) continue;
      const ResultParts parts = parts_of(i, {});
      to.put(i).put(parts.length);
      for (const auto number : parts.numbers) to.append(number);
      for (const Handle* matrix : parts.matrices) runtime::put_matrix(to, state, *matrix);
    }
  };
  const auto get = [&](device::Unpacker& from) {
    while (!from.done()) {
      const auto i = from.get<Index>();
      const ResultParts parts = parts_of(i, from.get<std::size_t>());
      for (const auto number : parts.numbers) {
        std::ranges::copy(from.next(number.size()), number.begin());
      }
      for (Handle* matrix : parts.matrices) *matrix = runtime::get_matrix(from, engine_);
    }
  };
  if (shared) {
    const ResultParts form = begin < end ? parts_of(begin, {}) : ResultParts{};
    state.cluster()->rounds().mix(form.matrices.size());
    for (const auto number : form.numbers) state.cluster()->rounds().mix(number.size());
  }
  run_loop(engine_, begin, end, run, options, {put, get});
}

}  // namespace spillway
