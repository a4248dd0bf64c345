#include "runtime/lowering/pass.hpp"

#include <bit>

#include "runtime/lowering/pass_memory.hpp"
#include "runtime/lowering/pass_writer.hpp"
#include "scheduler/rehearsal.hpp"

namespace spillway::runtime {

using scheduler::Recording;

namespace {

std::vector<BlockTable> as_tables(PassWriter::Results results) {
  return {std::move_iterator(results.begin()), std::move_iterator(results.end())};
}

std::vector<BlockTable> as_tables(Engine& engine, const Pass& pass, const RankShare& share,
                                  PassWriter::Results results) {
  scheduler::Cluster& cluster = *engine.cluster();
  std::vector<BlockTable> tables(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Pass::Output& output = pass.outputs[i];
    if (!output.is_kept) continue;
    if (output.layout.block_count() == 1) {
      results[i][0]->id = cluster.reserve_ids(1);
      tables[i] = std::move(results[i]);
      continue;
    }
    tables[i] =
        dealt_table(cluster, output.type, output.layout, Dealing(pass.domain, engine.site_count()),
                    share.own.begin, std::move(results[i]));
  }
  return tables;
}

Recording::Limits limits_of(const Engine& engine) {
  constexpr std::size_t temporary_blocks = 16;
  const Settings& settings = engine.settings();
  const std::size_t spare_bytes = settings.smallest_device_bytes / 64;
  const std::size_t temporary_bytes =
      std::min(spare_bytes, std::max(temporary_blocks * settings.block_bytes, device::mib));
  return {static_cast<std::size_t>(engine.site_count()), settings.block_bytes, temporary_bytes,
          spare_bytes};
}

PassWriter::Results play_or_submit(const Binding& binding, const Pass& pass,
                                   const Dependencies& dependencies, PassMemory::OfPass& entry) {
  Engine& engine = binding.engine();
  const RankShare* share = entry.share ? &*entry.share : nullptr;
  const Index shards = share != nullptr ? std::ssize(share->shards) : pass.domain.block_count();
  const int earlier_uses = entry.uses < 2 ? entry.uses++ : 2;
  if (earlier_uses > 0 && entry.replays && shards <= most_recorded_shards) {
    const Recording::Arguments arguments{dependencies.tables(binding), binding.scalars()};
    if (earlier_uses == 1) {
      scheduler::TaskList tasks;
      const auto results = PassWriter(engine, pass, share).write_to(tasks);
      entry.recording = Recording::of(tasks, arguments, results, limits_of(engine));
      entry.is_recorded = entry.recording != nullptr;
    }
    if (entry.is_recorded) {
      if (auto results = entry.recording->play(engine.scheduler(), arguments))
        return std::move(*results);
    }
  }
  return PassWriter(engine, pass, share).submit();
}

std::optional<Dependencies> useful_dependencies(const Binding& binding, const Pass& pass) {
  const bool has_ranks = binding.engine().cluster() != nullptr;
  if (pass.domain.block_count() == 1 || scheduler::Rehearsal::current() != nullptr ||
      (has_ranks && scheduler::Alone::now())) {
    return std::nullopt;
  }
  auto its = dependencies_of(binding, pass.kernel, pass.term);
  if (!its || (has_ranks && !RankShare::sources_are_dealt(binding, its->sources))) {
    return std::nullopt;
  }
  its->signature.layouts.push_back(pass.domain);
  Key::Words& words = its->signature.words;
  words.push_back(pass.outputs[0].is_kept ? 1 : 0);
  for (const TermId id : its->sources) {
    const BlockTable& blocks = *binding.term(id).blocks;
    if (!has_ranks || blocks.size() != 1) continue;
    const scheduler::Block& block = *blocks.record(0);
    const bool is_everywhere = binding.engine().cluster()->can_be_everywhere(block);
    words.push_back(is_everywhere ? 0 : 1 + 2 * block.site.value_or(0) + (block.sharded ? 1 : 0));
  }
  return its;
}

}  // namespace

std::shared_ptr<PassMemory> make_pass_memory() { return std::make_shared<PassMemory>(); }

std::vector<BlockTable> run_pass(const Binding& binding, const Pass& pass, PassMemory& memory) {
  Engine& engine = binding.engine();
  scheduler::Cluster* cluster = engine.cluster();
  const std::optional<Dependencies> its = useful_dependencies(binding, pass);
  if (!its) return as_tables(PassWriter(engine, pass, nullptr).submit());
  const auto entry = memory.passes.find(its->signature, [&](PassMemory::OfPass& fresh) {
    const auto footprint = footprint_of(binding, pass.kernel, pass.term, pass.domain);
    if (!footprint) return;
    fresh.replays = footprint->replays;
    if (cluster != nullptr) fresh.share = RankShare::of(binding, *footprint, pass.domain);
    if (fresh.share && !PassWriter::can_share(engine, pass, *fresh.share)) fresh.share.reset();
  });
  if (cluster == nullptr) return as_tables(play_or_submit(binding, pass, *its, *entry));
  // Ranks that plan all tasks must plan the same, so they cannot go by what each has recorded.
  const std::optional<RankShare>& share = entry->share;
  if (!share) return as_tables(PassWriter(engine, pass, nullptr).submit());

  cluster->spread(RankShare::small_sources(binding, its->sources));
  const scheduler::Cluster::Share planning(*cluster, share->crosses);
  return as_tables(engine, pass, *share, play_or_submit(binding, pass, *its, *entry));
}

Pass pass_of(const Binding& binding, const BoundKernel& kernel) {
  const auto make = [&](const Rect& rect, Step& step) {
    return binding.add_task(kernel, rect, step);
  };
  Pass pass{kernel.domain, {}, make, &kernel};
  const kernels::Program& program = kernel.fusion().program;
  pass.outputs.reserve(program.outputs.size());
  for (std::size_t i = 0; const kernels::Output& closing : program.outputs) {
    const Term& term = binding.term(kernel.fusion().outputs[i++].term);
    Pass::Output& output =
        pass.outputs.emplace_back(Pass::Output{closing.sink, term.type, term.layout});
    if (parts_per_result(closing.sink, kernel.domain) == 1) continue;
    output.kind = program.part_kind(closing);
    if (closing.factor) continue;
    output.divisor = std::bit_cast<double>(term.parameters.of(binding.plan().parameters)[0]);
  }
  return pass;
}

}  // namespace spillway::runtime
