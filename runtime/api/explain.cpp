#include <fmt/format.h>

#include <array>
#include <iostream>
#include <spillway/inspection.hpp>

#include "device/sizes.hpp"
#include "runtime/api/checks.hpp"
#include "runtime/graph/build.hpp"
#include "runtime/graph/iteration.hpp"
#include "runtime/lowering/lowering.hpp"
#include "scheduler/rehearsal.hpp"

namespace spillway {
namespace {

using device::format_bytes;
using scheduler::Rehearsal;

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe(const runtime::Term& term, bool transposed) {
  const runtime::Layout layout = transposed ? term.layout.transposed() : term.layout;
  const std::string shape = fmt::format("{} x {} {}", layout.rows.extent(), layout.cols.extent(),
                                        kernels::name_of(term.type));
  if (term.sparse)
    return fmt::format("{}, sparse, {}", shape, counted(term.blocks->size(), "block"));
  return fmt::format("{}, {} of up to {} x {}", shape, counted(layout.block_count(), "block"),
                     layout.rows.longest(), layout.cols.longest());
}

std::string describe(const Rehearsal& rehearsal) {
  std::string text;
  int number = 0;
  for (const Rehearsal::Stage& stage : rehearsal.stages()) {
    text += fmt::format("  {}. {}: {}, reading {} and writing {}\n", ++number, stage.kernel,
                        counted(stage.tasks, "task"), format_bytes(stage.read_bytes),
                        format_bytes(stage.written_bytes));
  }
  const Rehearsal::Moves moves = rehearsal.moves();
  return text + fmt::format(
                    "to move: {} from the host, {} from the disk or a lender, {} between devices, "
                    "{} from other ranks\n",
                    format_bytes(moves.from_host), format_bytes(moves.from_store),
                    format_bytes(moves.between_devices), format_bytes(moves.between_ranks));
}

}  // namespace

void detail::explain(const Handle& matrix, std::ostream* to) {
  runtime::check_assigned("explain", matrix);
  const runtime::AsideIfLocal aside(matrix);
  Engine& engine = *matrix.node->engine();
  runtime::Plan plan = runtime::capture(std::array{&matrix});
  runtime::Term& root = plan.terms[plan.roots[0]];
  std::string text = describe(root, matrix.transposed);
  if (root.is_leaf) {
    text += ": evaluated already\n";
  } else {
    for (const runtime::Term& term : plan.terms) {
      if (term.is_leaf) text += "\n  from " + describe(term, false);
    }
    root.is_root = true;
    plan.is_rehearsal = true;
    runtime::assign_levels(plan, engine.settings());
    runtime::choose_kept_terms(plan, engine.settings());
    const Rehearsal rehearsal(engine.scheduler(), engine.rank(), engine.ranks());
    runtime::Lowering(engine, plan).run();
    text += fmt::format("\n{}", describe(rehearsal));
  }
  (to != nullptr ? *to : std::cout) << text << std::flush;
}

}  // namespace spillway
