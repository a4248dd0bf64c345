#include "runtime/lowering/schedule.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "runtime/lowering/fuser.hpp"
#include "runtime/lowering/pass.hpp"

namespace spillway::runtime {
namespace {

class StageWriter {
 public:
  StageWriter(const Plan& plan, Engine& engine, Schedule& schedule)
      : plan_(&plan),
        engine_(&engine),
        schedule_(&schedule),
        progress_{&plan, &schedule.choices, std::vector<bool>(plan.terms.size())},
        is_prepared_(plan.terms.size()) {}

  void run() {
    std::map<int, std::vector<TermId>> levels;
    for (TermId id = 0; id < plan_->terms.size(); ++id) {
      progress_.is_settled[id] = plan_->terms[id].is_leaf();
      if (choice(id).keep != Keep::no && !choice(id).is_deferred) {
        levels[choice(id).level].push_back(id);
      }
    }
    for (const auto& [level, sinks] : levels) write_level(sinks);
  }

 private:
  [[nodiscard]] const Choice& choice(TermId id) const { return schedule_->choices[id]; }
  [[nodiscard]] bool is_settled(TermId id) const { return progress_.is_settled[id]; }
  [[nodiscard]] Layout domain_of(TermId id) const { return progress_.domain_of(id).in(*plan_); }

  [[nodiscard]] bool is_fused(TermId id) const {
    const Form form = plan_->terms[id].form;
    return form == Form::cells || form == Form::reduction || form == Form::fused_blocks;
  }
  [[nodiscard]] bool can_share(TermId id) const {
    return is_fused(id) && choice(id).keep == Keep::stored;
  }

  void write_level(const std::vector<TermId>& sinks) {
    std::vector<std::pair<Layout, std::vector<TermId>>> groups;
    for (const TermId id : sinks) {
      if (is_settled(id) || !can_share(id)) continue;
      const Layout domain = domain_of(id);
      auto group = std::ranges::find(groups, domain, [](const auto& its) { return its.first; });
      if (group == groups.end()) group = groups.insert(group, {domain, {}});
      group->second.push_back(id);
    }
    // Small domains first, so that large sweeps load their values instead of computing them again.
    std::ranges::stable_sort(groups, {}, [](const auto& group) { return group.first.cells(); });
    for (auto& [domain, group] : groups) {
      // These choose the kind of kernel.
      std::ranges::stable_partition(
          group, [&](TermId id) { return plan_->terms[id].op->reducing().has_factor; });
      write_stages(group);
    }
    write_stages(sinks);
  }

  void write_stages(std::span<const TermId> sinks) {
    while (!sinks.empty()) sinks = sinks.subspan(is_settled(sinks[0]) ? 1 : write_stage(sinks));
  }

  /// Settles the first sink, and those after it that fit the same kernel. Returns how many.
  std::size_t write_stage(std::span<const TermId> sinks) {
    const TermId first = sinks[0];
    if (can_share(first)) return write_shared_stage(sinks);
    if (is_fused(first) && !is_prepared_[first]) {
      schedule_->kernel_of[first] = add_kernel(fuse_alone(first).fusion());
    }
    if (!is_fused(first)) {
      for (const Edge input : plan_->inputs_of(first)) prepare(input.term);
    }
    add_stage({{first}, schedule_->kernel_of[first]});
    return 1;
  }

  std::size_t write_shared_stage(std::span<const TermId> sinks) {
    std::vector<TermId> terms;
    std::optional<Fuser> fuser = fuse_with_optional_input(sinks[0], terms);
    if (is_settled(sinks[0])) return 1;
    if (!fuser) fuser = fuse_alone(sinks[0]);
    terms.push_back(sinks[0]);
    std::size_t taken = 1;
    for (; taken < sinks.size(); ++taken) {
      if (is_settled(sinks[taken])) continue;
      if (!join(*fuser, sinks[taken])) break;
      terms.push_back(sinks[taken]);
    }
    add_stage({std::move(terms), add_kernel(fuser->fusion())});
    return taken;
  }

  /// A kernel that computes a sink's input, which is kept if there is room, on its way, and puts
  /// that input in `terms`. The kernel is the same whether that output is stored or dropped. The
  /// input's recipe has a kernel of its own, so this is only for cells that are the same from any
  /// kernel.
  std::optional<Fuser> fuse_with_optional_input(TermId sink, std::vector<TermId>& terms) {
    Fuser trial(progress_, sink);
    if (trial.add(sink)) return std::nullopt;
    for (const Fusion::Load& load : trial.fusion().loads) {
      const TermId id = load.edge.term;
      if (is_settled(id) || is_prepared_[id] || choice(id).keep != Keep::if_room || !is_fused(id) ||
          plan_->terms[id].form == Form::reduction || load.role != Fusion::Load::Role::cells ||
          load.view != View{}.broadcast_from(plan_->terms[id].layout)) {
        continue;
      }
      Fuser fuser = fuse_alone(id);
      schedule_->kernel_of[id] = add_kernel(fuser.fusion());
      is_prepared_[id] = true;
      if (fuser.fusion().program.reduces_rows() || !join(fuser, sink)) return std::nullopt;
      terms.push_back(id);
      return fuser;
    }
    return std::nullopt;
  }

  void add_stage(Schedule::Stage stage) {
    for (const TermId id : stage.terms) progress_.is_settled[id] = true;
    Index shards = plan_->terms[stage.terms[0]].layout.block_count();
    schedule_->for_each_source(*plan_, stage.kernel, stage.terms[0], [&](TermId source) {
      shards = std::max(shards, plan_->terms[source].layout.block_count());
    });
    schedule_->weight += std::min(shards / engine_->ranks(), most_recorded_shards);
    stage.passes = make_pass_memory();
    schedule_->stages.push_back(std::move(stage));
  }

  bool join(Fuser& fuser, TermId next) {
    if (!can_share(next) || domain_of(next) != fuser.fusion().domain.in(*plan_)) return false;
    Fuser joined = fuser;
    if (joined.add(next)) return false;
    // Its temporaries would have to exist together with those of the others.
    std::set<TermId> seen;
    const auto& loads = joined.fusion().loads;
    if (std::ranges::any_of(loads, [&](auto& load) { return lacks_stage(load.edge.term, seen); })) {
      return false;
    }
    const std::size_t stages = schedule_->stages.size();
    for (const Fusion::Load& load : loads) prepare(load.edge.term);
    if (schedule_->stages.size() != stages) return false;
    fuser = std::move(joined);
    return true;
  }

  /// Whether reading a term needs a stage that has not been written.
  [[nodiscard]] bool lacks_stage(TermId id, std::set<TermId>& seen) const {
    if (is_settled(id) || !seen.insert(id).second) return false;
    if (choice(id).keep != Keep::no) return true;
    return !is_prepared_[id] && std::ranges::any_of(plan_->inputs_of(id), [&](Edge input) {
      return lacks_stage(input.term, seen);
    });
  }

  /// Also writes the stages for all that the kernel loads.
  Fuser fuse_alone(TermId sink) {
    for (;;) {
      Fuser fuser(progress_, sink);
      const std::size_t stages = schedule_->stages.size();
      if (const auto obstacle = fuser.add(sink)) {
        keep_apart(*plan_, *obstacle, engine_->settings(), schedule_->choices);
        prepare(*obstacle);
        continue;
      }
      for (const Fusion::Load& load : fuser.fusion().loads) prepare(load.edge.term);
      // Those stages may have stored a part of it.
      if (schedule_->stages.size() == stages) return fuser;
    }
  }

  /// Sees that any rectangle of a term can be had.
  void prepare(TermId id) {
    if (is_settled(id)) return;
    if (choice(id).keep != Keep::no) {
      write_stage({&id, 1});
    } else if (is_prepared_[id]) {
      return;
    } else if (is_fused(id)) {
      schedule_->kernel_of[id] = add_kernel(fuse_alone(id).fusion());
    } else {
      for (const Edge input : plan_->inputs_of(id)) prepare(input.term);
    }
    is_prepared_[id] = true;
  }

  int add_kernel(const Fusion& fusion) {
    FusedKernel& kernel = schedule_->kernels.emplace_back();
    kernel.fusion = fusion;
    kernel.region = &engine_->kernels().region(fusion.program);
    return static_cast<int>(schedule_->kernels.size()) - 1;
  }

  const Plan* plan_;
  Engine* engine_;
  Schedule* schedule_;
  Fuser::Progress progress_;
  std::vector<bool> is_prepared_;
};

/// Each term is released after the last stage that can read it.
void place_releases(const Plan& plan, Schedule& schedule) {
  std::vector<bool> is_read_later(plan.terms.size());
  std::vector<std::size_t> stage_of(plan.terms.size(), schedule.stages.size());
  for (std::size_t i = 0; i < schedule.stages.size(); ++i) {
    for (const TermId id : schedule.stages[i].terms) stage_of[id] = i;
  }
  for (std::size_t i = schedule.stages.size(); i-- > 0;) {
    Schedule::Stage& stage = schedule.stages[i];
    std::vector<TermId> open;
    std::set<TermId> seen;
    const auto note = [&](TermId id) {
      if (!seen.insert(id).second) return;
      if (!plan.terms[id].is_leaf() && stage_of[id] > i) {
        open.push_back(id);
      } else if (!is_read_later[id]) {
        is_read_later[id] = true;
        stage.releases.push_back(id);
      }
    };
    for (const TermId id : stage.terms) note(id);
    schedule.for_each_source(plan, stage.kernel, stage.terms[0], note);
    while (!open.empty()) {
      const TermId id = open.back();
      open.pop_back();
      schedule.for_each_source(plan, schedule.kernel_of[id], id, note);
    }
  }
}

}  // namespace

std::shared_ptr<const Schedule> build_schedule(const Plan& plan, Engine& engine) {
  const auto schedule = std::make_shared<Schedule>();
  schedule->choices = choose(plan, engine.settings());
  schedule->kernel_of.assign(plan.terms.size(), Schedule::no_kernel);
  schedule->weight = plan.terms.size();
  StageWriter(plan, engine, *schedule).run();
  place_releases(plan, *schedule);
  for (TermId id = 0; id < plan.terms.size(); ++id) {
    if (schedule->choices[id].waste > 0) schedule->wasteful.push_back(id);
  }
  return schedule;
}

}  // namespace spillway::runtime
