#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "kernels/factor/problems.hpp"
#include "kernels/fused/problems.hpp"
#include "kernels/library.hpp"
#include "runtime/lowering/fuser.hpp"
#include "runtime/lowering/step.hpp"
#include "runtime/plan/plan.hpp"

namespace spillway::runtime {

/// Turns a plan into tasks, round by round, and hands each result to its nodes.
///
/// Kept terms are stored by sweeps over their blocks. Each step of a sweep pulls the rectangles
/// that it needs: a view of a stored block if there is one, else tasks that make just that
/// rectangle. So what is not kept never exists whole.
class Lowering {
 public:
  Lowering(Engine& engine, Plan& plan) : engine_(&engine), plan_(&plan) {}

  void run();

 private:
  /// A fusion, ready to make tasks from any thread.
  struct Kernel {
    Fusion fusion;
    kernels::Region* region;
    std::shared_ptr<const std::vector<std::uint64_t>> scalars;
  };

  [[nodiscard]] Term& term(TermId id) const { return plan_->terms[id]; }

  // lowering.cpp
  void count_users();
  [[nodiscard]] bool is_done(TermId id) const { return term(id).blocks || users_[id] == 0; }
  void publish_caches();
  void run_round(const std::vector<TermId>& sinks);
  void store_together(std::span<const TermId> sinks);
  [[nodiscard]] std::vector<TermId> missing_temporaries(TermId sink) const;
  void release_stored();
  void release_inputs(TermId id);
  void publish(TermId id, const BlocksPtr& blocks) const;
  [[nodiscard]] bool is_fused(TermId id) const;
  void store(TermId id);
  void finish(TermId id, Blocks blocks);

  // tiles.cpp: pulling rectangles. `prepare` comes first, and `fetch` is then thread-safe.
  [[nodiscard]] bool is_view(TermId id) const;
  void prepare(TermId id);
  [[nodiscard]] Tile fetch(Edge edge, const Rect& rect, Step& step) const;
  [[nodiscard]] Tile fetch(Edge edge, const View& view, const Rect& domain, Step& step) const;
  [[nodiscard]] Tile fetch_within_block(TermId id, Index block, const Rect& rect, Step& step) const;

  // regions.cpp
  [[nodiscard]] Fuser fuse_alone(TermId sink);
  /// Stores the first sink, and those after it that fit the same kernel. Returns how many.
  std::size_t store_fused(std::span<const TermId> sinks);
  [[nodiscard]] Kernel link(Fusion fusion);
  void sweep(const Kernel& kernel);
  /// Adds the task for a rectangle of the domain. Returns its outputs.
  Blocks add_task(const Kernel& kernel, const Rect& rect, Step& step) const;

  // products.cpp
  [[nodiscard]] Cuts inner_cuts(const Term& product) const;
  void multiply(const Term& product, const Rect& rect, Span inner, Step& step,
                BlockPtr& total) const;
  [[nodiscard]] BlockPtr multiply(const Term& product, const Rect& rect, Step& step) const;
  [[nodiscard]] Blocks store_product(const Term& product);
  [[nodiscard]] Blocks store_by_partial_products(const Term& product);
  [[nodiscard]] Blocks store_by_tile_groups(const Term& product);
  [[nodiscard]] Blocks store_solve(const Term& solve);

  // copies.cpp
  [[nodiscard]] std::vector<Piece> assembled_pieces(const Term& assembly, const Rect& rect,
                                                    Step& step) const;
  [[nodiscard]] std::vector<Piece> diagonal_pieces(const Term& diagonal, const Rect& rect,
                                                   Step& step) const;
  [[nodiscard]] BlockPtr densify(const Term& dense, const Rect& rect, Step& step) const;
  [[nodiscard]] Blocks store_copy(TermId id);

  /// A sweep whose steps each make one block of `layout`.
  [[nodiscard]] Blocks make_each_block(const Layout& layout,
                                       const std::function<BlockPtr(const Rect&, Step&)>& make);

  Engine* engine_;
  Plan* plan_;
  /// For the recipes that the current sink pulls rectangles from.
  std::unordered_map<TermId, Kernel> recipes_;
  /// For each term, the terms that may yet read it, and itself while it waits for its round.
  std::vector<int> users_;
  std::vector<TermId> just_stored_;
  std::vector<std::pair<TermId, BlocksPtr>> caches_;
  bool has_temporaries_ = false;
};

}  // namespace spillway::runtime
