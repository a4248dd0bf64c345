#include "runtime/lowering/pass.hpp"

#include <bit>
#include <list>
#include <mutex>

#include "runtime/lowering/pass_writer.hpp"
#include "scheduler/rehearsal.hpp"

namespace spillway::runtime {

using scheduler::Recording;

class PassMemory {
 public:
  struct Entry {
    Footprint::Signature signature;
    std::optional<RankShare> share{};
    std::atomic<int> uses{0};
    std::atomic<std::shared_ptr<const Recording>> recording{};
  };

  /// `fill` completes a new one.
  template <class Fill>
  std::shared_ptr<Entry> find(const Footprint::Signature& signature, const Fill& fill) {
    const std::lock_guard lock(mutex_);
    const auto known = std::ranges::find(entries_, signature, &Entry::signature);
    if (known != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, known);
      return entries_.front();
    }
    auto entry = std::make_shared<Entry>(signature);
    fill(*entry);
    if (entries_.size() == most_entries) entries_.pop_back();
    return entries_.emplace_front(std::move(entry));
  }

 private:
  /// For loops that take turns among a few offsets.
  static constexpr std::size_t most_entries = 4;

  std::mutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_;
};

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
    const Index count = output.layout.block_count();
    const std::uint64_t first_id = cluster.reserve_ids(count);
    if (count == 1) {
      results[i][0]->id = first_id;
      tables[i] = std::move(results[i]);
      continue;
    }
    const auto name = [&engine, output,
                       dealing = Dealing(pass.domain, engine.site_count())](Index index) {
      BlockPtr block = engine.scheduler().make_block(
          output.layout.block(index).cells() * size_of(output.type), true);
      block->site = dealing.site_of(index);
      block->owner = engine.cluster()->sites().rank_of(dealing.site_of(index));
      return block;
    };
    tables[i] = BlockTable(count, share.own.begin, std::move(results[i]), first_id, name);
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
                                   const Footprint& footprint, PassMemory::Entry& entry) {
  Engine& engine = binding.engine();
  const RankShare* share = entry.share ? &*entry.share : nullptr;
  const Index shards = share != nullptr ? std::ssize(share->shards) : pass.domain.block_count();
  const int earlier_uses = entry.uses < 2 ? entry.uses++ : 2;
  if (earlier_uses > 0 && footprint.replays && shards <= most_recorded_shards) {
    Recording::Arguments arguments{{}, binding.scalars()};
    for (const TermId id : footprint.sources)
      arguments.sources.push_back(binding.term(id).blocks.get());
    if (earlier_uses == 1) {
      scheduler::TaskList tasks;
      const auto results = PassWriter(engine, pass, share).write_to(tasks);
      entry.recording = Recording::of(tasks, arguments, results, limits_of(engine));
    }
    if (const auto recording = entry.recording.load()) {
      if (auto results = recording->play(engine.scheduler(), arguments)) return std::move(*results);
    }
  }
  return PassWriter(engine, pass, share).submit();
}

std::optional<Footprint> useful_footprint(const Binding& binding, const Pass& pass) {
  const bool has_ranks = binding.engine().cluster() != nullptr;
  if (pass.domain.block_count() == 1 || scheduler::Rehearsal::current() != nullptr ||
      (has_ranks && scheduler::Alone::now())) {
    return std::nullopt;
  }
  auto footprint = footprint_of(binding, pass.kernel, pass.term, pass.domain);
  if (!footprint || (has_ranks && !RankShare::sources_are_dealt(binding, *footprint))) {
    return std::nullopt;
  }
  Key::Words& words = footprint->signature.words;
  words.push_back(pass.outputs[0].is_kept ? 1 : 0);
  for (const TermId id : footprint->sources) {
    const BlockTable& blocks = *binding.term(id).blocks;
    if (!has_ranks || blocks.size() > 1) continue;
    const scheduler::Block& block = *blocks[0];
    const bool is_everywhere = binding.engine().cluster()->can_be_everywhere(block);
    words.push_back(is_everywhere ? 0 : 1 + 2 * block.site.value_or(0) + (block.sharded ? 1 : 0));
  }
  return footprint;
}

}  // namespace

std::shared_ptr<PassMemory> make_pass_memory() { return std::make_shared<PassMemory>(); }

std::vector<BlockTable> run_pass(const Binding& binding, const Pass& pass, PassMemory& memory) {
  Engine& engine = binding.engine();
  scheduler::Cluster* cluster = engine.cluster();
  const std::optional<Footprint> footprint = useful_footprint(binding, pass);
  if (!footprint) return as_tables(PassWriter(engine, pass, nullptr).submit());
  const auto entry = memory.find(footprint->signature, [&](PassMemory::Entry& fresh) {
    if (cluster != nullptr) fresh.share = RankShare::of(binding, *footprint, pass.domain);
    if (fresh.share && !PassWriter::can_share(engine, pass, *fresh.share)) fresh.share.reset();
  });
  if (cluster == nullptr) return as_tables(play_or_submit(binding, pass, *footprint, *entry));
  // Ranks that plan all tasks must plan the same, so they cannot go by what each has recorded.
  const std::optional<RankShare>& share = entry->share;
  if (!share) return as_tables(PassWriter(engine, pass, nullptr).submit());

  Blocks small;
  for (const TermId id : footprint->sources) {
    const BlockTable& blocks = *binding.term(id).blocks;
    if (blocks.size() == 1 && cluster->can_be_everywhere(*blocks[0])) small.push_back(blocks[0]);
  }
  cluster->spread(small);
  const scheduler::Cluster::Share planning(*cluster, share->crosses);
  return as_tables(engine, pass, *share, play_or_submit(binding, pass, *footprint, *entry));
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
    output.divisor = std::bit_cast<double>(term.parameters.of(binding.plan().parameters)[0]);
  }
  return pass;
}

}  // namespace spillway::runtime
