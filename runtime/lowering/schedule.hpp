#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "runtime/core/engine.hpp"
#include "runtime/lowering/fusion.hpp"
#include "runtime/plan/choices.hpp"

namespace spillway::runtime {

class PassMemory;  // See pass.hpp.

struct FusedKernel {
  Fusion fusion;
  kernels::Region* region = nullptr;
};

/// How to evaluate any plan with one key. It holds no blocks or scalars, and is immutable but
/// for what its stages record.
struct Schedule {
  static constexpr int no_kernel = -1;

  /// Settles terms: several by one sweep of a fused kernel, or one by its own `Op::lower`. Only
  /// the first can be one that is kept if there is room.
  struct Stage {
    std::vector<TermId> terms;
    int kernel = no_kernel;
    std::vector<TermId> releases{};  ///< The settled terms that no later stage reads.
    std::shared_ptr<PassMemory> passes{};
  };

  Choices choices;
  std::vector<Stage> stages{};
  std::deque<FusedKernel> kernels{};
  /// For each term, the kernel that makes its rectangles on demand, if there is one.
  std::vector<int> kernel_of{};
  std::vector<TermId> wasteful{};  ///< Those with some `Choice::waste`.
  std::size_t weight = 0;          ///< Its terms and shards, as a measure of its memory.

  /// Calls `visit` with each term that `kernel` loads, or if there is none, with each input of
  /// `id`.
  template <class Visit>
  void for_each_source(const Plan& plan, int kernel, TermId id, const Visit& visit) const {
    if (kernel == no_kernel) {
      for (const Edge input : plan.inputs_of(id)) visit(input.term);
    } else {
      for (const Fusion::Load& load : kernels[kernel].fusion.loads) visit(load.edge.term);
    }
  }
};

/// Chooses what to keep, fuses the rest, and puts the stages in order.
std::shared_ptr<const Schedule> build_schedule(const Plan& plan, Engine& engine);

}  // namespace spillway::runtime
