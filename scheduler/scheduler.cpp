#include "scheduler/scheduler.hpp"

#include <algorithm>
#include <spillway/interruption.hpp>
#include <utility>

#include "device/failure.hpp"
#include "device/host.hpp"
#include "device/parallel.hpp"
#include "scheduler/admission.hpp"
#include "scheduler/loop.hpp"
#include "scheduler/rehearsal.hpp"

namespace spillway::scheduler {
namespace {

/// Tasks that may be planned ahead of the devices: the future that eviction can see.
constexpr std::size_t window_tasks = 8192;
/// Fewer steps than this are built faster than another thread wakes up.
constexpr std::size_t steps_per_thread = 128;

std::vector<device::ContextPool::Lease> reserve_all(device::ContextPool& pool) {
  std::vector<device::ContextPool::Lease> contexts(pool.size());
  for (auto& context : contexts) context = pool.reserve();
  return contexts;
}

std::vector<device::DeviceContext*> borrow(const std::vector<device::ContextPool::Lease>& leases) {
  std::vector<device::DeviceContext*> contexts(leases.size());
  std::ranges::transform(leases, contexts.begin(), [](const auto& lease) { return lease.get(); });
  return contexts;
}

}  // namespace

Scheduler::Scheduler(device::ContextPool& pool, const MemorySettings& settings)
    : contexts_(reserve_all(pool)),
      memory_(
          borrow(contexts_), settings, [this] { wake_dispatchers(); },
          [this] { complete_planned_uses(); }) {
  const Dispatcher::Hooks hooks{
      [this](std::uint64_t generation, std::size_t count) { note_retired(generation, count); },
      [this] { check_for_starvation(); },
      [this] { return handovers_ > 0 && blocked_submitters_ == 0; }};
  for (const auto& context : contexts_) {
    dispatchers_.emplace_back(*context, memory_, settings, hooks);
  }
  for (int i = 0; Bundle & bundle : bundles_) bundle.lane = i++ % device::lane_count;
}

Scheduler::~Scheduler() {
  stop();
  for (const auto& context : contexts_) context->settle();
}

void Scheduler::join(Partners& partners, FarMemory& far) {
  const Lock lock = memory_.lock();
  partners_ = &partners;
  memory_.set_far_memory(&far);
}

void Scheduler::stop() {
  Lock lock = memory_.lock();
  closing_ = true;
  for (Dispatcher& dispatcher : dispatchers_) dispatcher.cancel();
  memory_.announce_progress();
  while (queued_ > 0 || memory_.busy() || std::ranges::any_of(dispatchers_, &Dispatcher::active)) {
    memory_.await_progress(lock);
  }
  partners_ = nullptr;
  memory_.set_far_memory(nullptr);
}

Scheduler::Planning::Planning(Scheduler& scheduler) : scheduler_(&scheduler) {
  device::HeapReserve::admit_work();
  ++scheduler_->planners_;
}

Scheduler::Planning::~Planning() {
  --scheduler_->planners_;
  if (!scheduler_->is_starved_) return;
  const Lock lock = scheduler_->memory_.lock();
  scheduler_->wake_dispatchers();
  scheduler_->check_for_starvation();
}

Scheduler::Handover::Handover(Scheduler& scheduler) : scheduler_(&scheduler) {
  const Lock lock = scheduler_->memory_.lock();
  ++scheduler_->handovers_;
}

Scheduler::Handover::~Handover() {
  const Lock lock = scheduler_->memory_.lock();
  --scheduler_->handovers_;
  scheduler_->wake_dispatchers();
}

void Scheduler::wake_dispatchers() {
  for (Dispatcher& dispatcher : dispatchers_) dispatcher.wake();
}

void Scheduler::complete_planned_uses() {
  for (Dispatcher& dispatcher : dispatchers_) dispatcher.note_uses_of_runs();
}

void Scheduler::await_window(Lock& lock) {
  if (queued_ < window_tasks) return;
  ++blocked_submitters_;
  wake_dispatchers();
  check_for_starvation();
  const std::exception_ptr interrupted = device::failure_in([&] {
    while (queued_ >= window_tasks) memory_.await_progress_or_interruption(lock);
  });
  --blocked_submitters_;
  if (interrupted) std::rethrow_exception(interrupted);
}

std::size_t Scheduler::device_of(const Task& task) const {
  const Block* leader = task.leader();
  return leader != nullptr ? to_index(leader->home)
                           : task.shard.value_or(current_home().device) % device_count();
}

device::DeviceId Scheduler::enqueue_first(TaskList& tasks, int lane) {
  Task& task = tasks.front();
  const std::size_t weight = task.weight();
  task.serial = serials_ + 1;
  serials_ += weight;
  task.generation = generation_;
  const std::size_t device = device_of(task);
  const bool aside = task.alternates_streams && task.shard.value_or(0) / device_count() % 2 == 1;
  // A task that was counted and not queued would be waited for without end.
  std::size_t& of_generation = queued_by_generation_[generation_];
  try {
    dispatchers_[device].enqueue((lane + (aside ? 1 : 0)) % device::lane_count, tasks);
  } catch (...) {
    if (of_generation == 0) queued_by_generation_.erase(generation_);
    throw;
  }
  of_generation += weight;
  queued_ += weight;
  return contexts_[device]->id();
}

std::uint64_t Scheduler::start_generation(std::size_t weight) {
  queued_by_generation_[++generation_] = weight;
  queued_ += weight;
  return generation_;
}

// With few cores, none is spare to plan on while another dispatches, and waking a thread takes
// longer than small tasks do.
bool Scheduler::dispatches_on_callers_thread() const {
  return dispatchers_.size() == 1 && device::has_few_cores() && partners_ == nullptr &&
         contexts_[0]->properties().kind == device::DeviceKind::cpu && !current_home().in_loop &&
         !memory_.holds_evicted_blocks();
}

void Scheduler::submit_here(TaskList tasks) {
  if (tasks.empty()) return;
  const Bundler* bundler = Bundler::current(*this);
  Bundle* bundle = bundler != nullptr ? &bundler->bundle() : nullptr;
  send_producers(tasks, bundle);
  if (bundler != nullptr && bundler->may_keep(tasks)) {
    if (queued_ >= window_tasks) {
      Lock lock = memory_.lock();
      await_window(lock);
    }
    return keep(*bundle, std::move(tasks));
  }
  if (bundle != nullptr) send(*bundle);
  Lock lock = memory_.lock();
  await_window(lock);
  while (!tasks.empty()) enqueue_first(tasks);
  for (Dispatcher& dispatcher : dispatchers_) dispatcher.give_spent(tasks);
  dispatches_on_callers_thread() ? dispatchers_[0].wake_here(lock) : wake_dispatchers();
}

// Bodies may wait for each other in ways that we cannot see, so it gives up once nothing moves.
void Scheduler::admit(const std::vector<Block*>& blocks, bool planning) {
  using namespace std::chrono_literals;
  constexpr int most_still_turns = 500;
  Admission::Seat* seat = Admission::Seat::current(*this);
  if (seat == nullptr || seat->try_charge(blocks)) return;
  Lock lock = memory_.lock();
  blocked_submitters_ += planning ? 1 : 0;
  wake_dispatchers();
  check_for_starvation();
  bool admitted = false;
  for (int still_turns = 0; !admitted;) {
    const std::uint64_t before = serials_;
    lock.unlock();
    admitted = seat->try_charge(blocks, 2ms);
    lock.lock();
    still_turns = serials_ == before && queued_ == 0 ? still_turns + 1 : 0;
    if (still_turns == most_still_turns) seat->exempt();
  }
  blocked_submitters_ -= planning ? 1 : 0;
}

void Scheduler::pass_on(TaskList tasks) {
  if (Rehearsal* rehearsal = Rehearsal::current()) return rehearsal->keep(std::move(tasks));
  if (const device::LabelText& label = device::current_label()) {
    for (Task& task : tasks) task.label = label;
  }
  if (Bundler* bundler = Bundler::current(*this); bundler != nullptr && !bundler->charge(tasks)) {
    std::vector<Block*> made;
    for (const Task& task : tasks) {
      for (const Task::Output& output : task.outputs) made.push_back(output.block.get());
    }
    admit(made, true);
  }
  partners_ != nullptr ? partners_->route(std::move(tasks)) : submit_here(std::move(tasks));
}

void Scheduler::submit(TaskList tasks) {
  pass_on(std::move(tasks));
  if (partners_ != nullptr && Rehearsal::current() == nullptr) partners_->flush();
}

// A short first wave keeps the devices busy while the rest is planned. But once blocks have been
// evicted it matters more that the dispatchers see the whole pass before they choose victims.
std::size_t Scheduler::first_wave_size(std::size_t count) {
  constexpr std::size_t share = 8;
  if (count < share) return count;
  const Lock lock = memory_.lock();
  if (memory_.holds_evicted_blocks()) return std::min(count, steps_per_wave);
  return std::min(count / share, steps_per_thread);
}

void Scheduler::sweep(std::size_t count, const StepBuilder& build, const StepBuilder& follow) {
  const std::uint64_t sweep = ++sweeps_;
  std::vector<TaskList> steps(first_wave_size(count));
  for (std::size_t first = 0; first < count;) {
    const auto build_some = [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i != end; ++i) {
        build(first + i, steps[i]);
        for (Task& task : steps[i]) task.step = first + i + 1;
      }
    };
    if (steps.size() > steps_per_thread) {
      device::isolated([&] {
        device::parallel_ranges<std::size_t>(0, steps.size(), steps_per_thread, build_some);
      });
    } else {
      build_some(0, steps.size());
    }
    TaskList wave;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      wave.splice(wave.end(), steps[i]);
      if (follow) follow(first + i, wave);
    }
    for (Task& task : wave) task.sweep = sweep;
    first += steps.size();
    first == count ? submit(std::move(wave)) : pass_on(std::move(wave));
    steps.resize(std::min(steps_per_wave, count - first));
  }
}

bool Scheduler::are_at_hand(std::span<const BlockPtr* const> blocks,
                            std::span<const std::optional<std::size_t>> sites) {
  const Lock lock = memory_.lock();
  const bool is_crowded = memory_.holds_evicted_blocks();
  if (!is_crowded && !memory_.has_moved_homes()) return true;
  bool has_sites = false;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    Block& block = **blocks[i];
    if (!sites[i]) continue;
    has_sites = true;
    if (partners_ == nullptr && to_index(block.home) != sites[i]) return false;
    if (is_crowded && block.copy_in(to_index(block.home)) == nullptr) return false;
  }
  return has_sites || !is_crowded;
}

void Scheduler::note_retired(std::uint64_t generation, std::size_t count) {
  queued_ -= count;
  const auto entry = queued_by_generation_.find(generation);
  entry->second -= count;
  if (entry->second == 0) queued_by_generation_.erase(entry);
}

// While anything at all is moving, blocks may yet die. Once nothing is, waiting would be a hang.
void Scheduler::check_for_starvation() {
  Dispatcher* oldest = nullptr;
  for (Dispatcher& dispatcher : dispatchers_) {
    const auto serial = dispatcher.oldest_starved();
    if (serial && (oldest == nullptr || serial < oldest->oldest_starved())) oldest = &dispatcher;
  }
  const auto motion = partners_ != nullptr ? partners_->motion() : Partners::Motion::none;
  // Before the planners are counted, so that one of the two sees the other.
  const bool is_starved = oldest != nullptr || motion == Partners::Motion::starved;
  if (is_starved_ != is_starved) is_starved_ = is_starved;
  if (std::ranges::any_of(dispatchers_, &Dispatcher::active)) return;
  if (closing_) memory_.announce_progress();
  if (!is_starved || memory_.busy() || planners_ > blocked_submitters_) return;
  if (filled_bundles_ > 0) {  // Their tasks may hold the last references to some blocks.
    contexts_.front()->thread().post([this] {
      Lock lock = memory_.lock();
      send_all(lock);
      memory_.end_activity();
      check_for_starvation();
    });
    memory_.begin_activity();
  } else if (motion == Partners::Motion::starved) {
    partners_->give_up();
  } else if (motion == Partners::Motion::none) {
    oldest->give_up_on_starved();
  }
}

void Scheduler::await_queued_tasks(Lock& lock) {
  send_all(lock);
  const std::uint64_t mine = generation_++;
  while (!queued_by_generation_.empty() && queued_by_generation_.begin()->first <= mine) {
    memory_.await_progress_or_interruption(lock);
  }
}

void Scheduler::wait() {
  {
    Lock lock = memory_.lock();
    await_queued_tasks(lock);
  }
  device::EventSet ends;
  for (const auto& context : contexts_) ends.add(context->ends());
  if (Interruption::is_possible()) {
    for (const device::Event& end : ends) end.await();
  }
  ends.synchronize();
}

Counters Scheduler::counters() {
  const Lock lock = memory_.lock();
  Counters counters = memory_.counters();
  for (const Dispatcher& dispatcher : dispatchers_)
    dispatcher.add_kernel_counters(counters.kernels);
  return counters;
}

void Scheduler::reset_counters() {
  const Lock lock = memory_.lock();
  memory_.reset_counters();
  for (Dispatcher& dispatcher : dispatchers_) dispatcher.reset_kernel_counters();
}

}  // namespace spillway::scheduler
