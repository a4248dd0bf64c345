#include "runtime/lowering/runs.hpp"

#include <algorithm>
#include <map>

namespace spillway::runtime {
namespace {

using Source = JobTable::Source;

const Term& loaded(const Binding& binding, const BoundKernel& kernel, std::size_t load) {
  return binding.term(kernel.fusion().loads[load].edge.term);
}

bool is_table_for(const JobTable& table, const Binding& binding, const BoundKernel& kernel) {
  if (table.domain != kernel.domain || table.views != kernel.views) return false;
  for (std::size_t i = 0; i < table.layouts.size(); ++i) {
    if (table.layouts[i] != loaded(binding, kernel, i).layout) return false;
  }
  return true;
}

/// Nothing if one of its rectangles spans blocks.
std::optional<JobTable::Job> job_for(const Binding& binding, const BoundKernel& kernel,
                                     const Rect& rect) {
  JobTable::Job job;
  std::vector<kernels::Strides> strides;
  for (std::uint32_t i = 0; i < kernel.views.size(); ++i) {
    const bool is_turned = kernel.fusion().loads[i].edge.transposed;
    const Rect part = is_turned ? kernel.rect_of(i, rect).transposed() : kernel.rect_of(i, rect);
    const Layout& layout = loaded(binding, kernel, i).layout;
    const Index block = layout.find(part);
    if (layout.block(block).overlap(part) != part) return std::nullopt;
    const Tile tile = Tile::of(nullptr, layout.block(block), part);
    strides.push_back(is_turned ? tile.strides.transposed() : tile.strides);
    job.sources.push_back({i, static_cast<std::uint32_t>(block)});
  }
  job.call = kernel.call(rect, std::move(strides));
  for (std::size_t i = 0; i < kernel.fusion().outputs.size(); ++i) {
    job.output_bytes.push_back(kernel.output_bytes(i, rect));
  }
  return job;
}

/// By the scheduler's rule for a task, but from the layouts, so that the table depends on no
/// blocks.
std::optional<Source> leader_of(const JobTable::Job& job, const Binding& binding,
                                const BoundKernel& kernel) {
  std::optional<Source> leader;
  std::size_t most_bytes = 0;
  for (const Source source : job.sources) {
    const Term& term = loaded(binding, kernel, source.load);
    const std::size_t size_bytes = term.layout.block(source.block).cells() * size_of(term.type);
    if (term.layout.block_count() == 1 || size_bytes <= most_bytes) continue;
    leader = source;
    most_bytes = size_bytes;
  }
  return scheduler::can_lead(most_bytes, job.output_bytes[0]) ? leader : std::nullopt;
}

JobTable list_jobs(const Binding& binding, const BoundKernel& kernel) {
  JobTable table{kernel.domain, kernel.views};
  for (std::size_t i = 0; i < kernel.views.size(); ++i) {
    table.layouts.push_back(loaded(binding, kernel, i).layout);
  }
  std::vector<JobTable::Job> jobs;
  const Dealing dealing(kernel.domain, binding.engine().site_count());
  for (Index turn = 0; turn < dealing.count(); ++turn) {
    const Index block = dealing.index_at(turn);
    table.dealt_sites.push_back(dealing.site_of(block));
    auto job = job_for(binding, kernel, kernel.domain.block(block));
    if (!job) return table;
    table.leaders.push_back(leader_of(*job, binding, kernel));
    jobs.push_back(std::move(*job));
  }
  table.jobs = std::make_shared<const std::vector<JobTable::Job>>(std::move(jobs));
  return table;
}

/// A run takes all its memory at once, so it may take no more than a batch of tasks could.
Index longest_run(const JobTable& table, const BoundKernel& kernel, const Settings& settings) {
  constexpr std::size_t most_new_blocks = 64;
  constexpr std::size_t partials_per_device = 256;
  std::size_t most = device::Kernel::largest_batch;
  for (const JobTable::Job& job : *table.jobs) {
    std::size_t new_bytes = job.call.scratch_bytes;
    std::size_t partial_bytes = 1;
    for (std::size_t i = 0; i < job.output_bytes.size(); ++i) {
      new_bytes += job.output_bytes[i];
      if (kernel.parts_per_result(i) > 1) partial_bytes += device::aligned(job.output_bytes[i]);
    }
    const std::size_t blocks = std::min(job.call.kernel->batch_limit(), most_new_blocks);
    most = std::min({most, blocks * settings.block_bytes / new_bytes,
                     settings.smallest_device_bytes / partials_per_device / partial_bytes});
  }
  return static_cast<Index>(most);
}

void fill_group(JobTable::Group& group, const JobTable& table, const Binding& binding,
                const BoundKernel& kernel) {
  constexpr std::size_t partial_alignment = 32;
  const Fusion& fusion = kernel.fusion();
  scheduler::Run run;
  // The partial results of one block of a result share an output.
  std::vector<std::optional<std::uint32_t>> shared(fusion.outputs.size());
  for (std::size_t i = 0; i < shared.size(); ++i) {
    run.sources.push_back(fusion.outputs[i].sources);
    if (group.jobs.size() == 1 || kernel.parts_per_result(i) == 1) continue;
    if (binding.term(fusion.outputs[i].term).layout.block_count() > 1) continue;
    shared[i] = run.shared_outputs++;
    group.outputs.emplace_back();
  }
  std::map<Source, std::uint32_t> positions;
  for (const Index index : group.jobs) {
    const JobTable::Job& job = (*table.jobs)[index];
    run.jobs.push_back(job.call);
    for (const Source source : job.sources) {
      const auto [known, is_new] = positions.try_emplace(source, group.inputs.size());
      if (is_new) group.inputs.push_back(source);
      run.inputs.push_back(known->second);
    }
    for (std::size_t i = 0; i < shared.size(); ++i) {
      const auto output = shared[i].value_or(group.outputs.size());
      if (!shared[i]) group.outputs.push_back({0, kernel.parts_per_result(i) == 1});
      std::size_t& size_bytes = group.outputs[output].size_bytes;
      const std::size_t offset =
          device::ceil_div(size_bytes, partial_alignment) * partial_alignment;
      run.targets.push_back({output, offset, job.output_bytes[i]});
      size_bytes = offset + job.output_bytes[i];
    }
  }
  group.scratch_bytes = run.scratch_bytes();
  group.run = std::make_shared<const scheduler::Run>(std::move(run));
}

void group_jobs(JobTable& table, const Binding& binding, const BoundKernel& kernel) {
  Engine& engine = binding.engine();
  table.waves.clear();
  const Index longest = longest_run(table, kernel, engine.settings());
  if (longest < 2) return;
  const Index count = std::ssize(*table.jobs);
  const Index length = longest * engine.site_count();
  for (Index first = 0; first < count; first += length) {
    JobTable::Wave& wave =
        table.waves.emplace_back(JobTable::Wave{{first, std::min(count, first + length)}});
    std::map<std::pair<std::size_t, const device::Kernel*>, std::size_t> open;
    for (Index job = first; job < wave.jobs.end; ++job) {
      const std::size_t site = table.sites[job];
      const auto [known, is_new] = open.try_emplace({site, (*table.jobs)[job].call.kernel.get()});
      if (is_new || std::ssize(wave.groups[known->second].jobs) == longest) {
        known->second = wave.groups.size();
        wave.groups.push_back({site});
      }
      wave.groups[known->second].jobs.push_back(job);
    }
    for (JobTable::Group& group : wave.groups) fill_group(group, table, binding, kernel);
  }
}

/// All that a run reads must reach its rank first, so it may need no more than one task could.
bool stays_within_ranks(const JobTable& table, const Binding& binding, const BoundKernel& kernel) {
  const scheduler::Cluster* cluster = binding.engine().cluster();
  if (cluster == nullptr) return true;
  for (const JobTable::Wave& wave : table.waves) {
    for (const JobTable::Group& group : wave.groups) {
      const int rank = cluster->sites().rank_of(group.site);
      std::size_t far_bytes = 0;
      for (const auto [load, index] : group.inputs) {
        const scheduler::Block& block = *(*loaded(binding, kernel, load).blocks)[index];
        if (block.owner != rank) far_bytes += device::aligned(block.size_bytes);
      }
      if (far_bytes > most_input_blocks * binding.engine().settings().block_bytes) return false;
    }
  }
  return true;
}

}  // namespace

std::shared_ptr<const JobTable> job_table(const Binding& binding, const BoundKernel& kernel) {
  scheduler::Scheduler& scheduler = binding.engine().scheduler();
  const Index count = kernel.domain.block_count();
  if (count == 1 || count > JobTable::most_jobs || !scheduler.takes_runs()) return nullptr;
  for (std::size_t i = 0; i < kernel.views.size(); ++i) {
    if (!loaded(binding, kernel, i).blocks) return nullptr;
  }
  const FusedKernel& fused = *kernel.kernel;
  std::unique_lock lock(fused.jobs_mutex);
  std::shared_ptr<const JobTable> table = fused.jobs;
  lock.unlock();
  if (!table || !is_table_for(*table, binding, kernel)) {
    table = std::make_shared<const JobTable>(list_jobs(binding, kernel));
  }
  std::vector<std::size_t> sites = table->dealt_sites;
  bool is_placed = false;
  if (table->jobs) {
    std::vector<const scheduler::Block*> leaders(count);
    for (Index job = 0; job < count; ++job) {
      const std::optional<Source>& leader = table->leaders[job];
      if (leader)
        leaders[job] = (*loaded(binding, kernel, leader->load).blocks)[leader->block].get();
    }
    is_placed = scheduler.place_jobs(leaders, sites);
  }
  if (is_placed && sites != table->sites) {
    JobTable regrouped = *table;
    regrouped.sites = std::move(sites);
    group_jobs(regrouped, binding, kernel);
    table = std::make_shared<const JobTable>(std::move(regrouped));
  }
  lock.lock();
  fused.jobs = table;
  lock.unlock();
  return is_placed && !table->waves.empty() && stays_within_ranks(*table, binding, kernel)
             ? table
             : nullptr;
}

}  // namespace spillway::runtime
