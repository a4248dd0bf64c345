#include "scheduler/dispatcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <ranges>
#include <spillway/errors.hpp>
#include <utility>

#include "device/failure.hpp"
#include "device/launch_gate.hpp"
#include "device/parallel.hpp"
#include "scheduler/ordering.hpp"

namespace spillway::scheduler {
namespace {

/// Launches that a stream may hold. It bounds the host's memory in a loop that never reads.
constexpr std::size_t most_in_flight = 128;
/// Launches before the thread is offered to other callers.
constexpr int launches_per_turn = 16;
constexpr int disk_prefetch_tasks = 8;
constexpr std::size_t most_spent_tasks = 256;

bool producers_issued(const Task& task) {
  return std::ranges::none_of(
      task.inputs, [](const BlockPtr& input) { return input->state == Block::State::planned; });
}

bool is_impure(const Task& task) { return task.call.kernel && !task.call.kernel->is_pure(); }

bool is_doomed(const Task& task) {
  return !task.outputs.empty() && std::ranges::all_of(task.outputs, [&](const auto& output) {
    return inherited_failure(task, output) != nullptr;
  });
}

std::string describe(const Task& task) {
  const device::Kernel* kernel = task.call.kernel.get();
  if (kernel == nullptr) return "a task (prefetch)";
  if (task.makes_whole_operand) return "an operand that is taken whole on one device";
  return fmt::format(
      "a task ({}){}", kernel->name(),
      kernel->takes_whole_operand() ? ", which takes its operand whole on one device," : "");
}

/// A batch may have tasks of several iterations, which differ in their labels.
template <class Tasks, class Label>
device::LabelText label_of(const Tasks& batch, const Label& label) {
  const device::LabelText& first = std::invoke(label, batch.front());
  const bool alike = std::ranges::all_of(batch, [&](const auto& task) {
    const device::LabelText& its = std::invoke(label, task);
    return !first || its == first || (its && *its == *first);
  });
  return alike ? first : std::make_shared<const std::string>(*first + " and others");
}

/// One for all tasks, since there is no room for more.
std::exception_ptr full_heap_error() {
  static const auto* const error = new auto(std::make_exception_ptr(std::bad_alloc()));
  return *error;
}

void note_uses(const Task& task) {
  auto input = task.inputs.begin();
  try {
    for (; input != task.inputs.end(); ++input) (*input)->planned_uses.add(task.serial);
  } catch (...) {
    while (input != task.inputs.begin()) (*--input)->planned_uses.remove(task.serial);
    throw;
  }
}

std::ptrdiff_t new_bytes(const Task& task) {
  std::size_t total = 0;
  for (const Task::Output& output : task.outputs) total += output.block->size_bytes;
  return task.in_place ? 0 : static_cast<std::ptrdiff_t>(total);
}

}  // namespace

Dispatcher::Dispatcher(device::DeviceContext& context, Memory& memory,
                       const MemorySettings& settings, Hooks hooks)
    : context_(&context),
      memory_(&memory),
      tier_(to_index(context.id())),
      timed_(settings.timed),
      skips_kernels_(settings.skips_kernels),
      hooks_(std::move(hooks)) {}

void Dispatcher::note_uses_of_runs() {
  for (auto lane = lanes_.begin(); unnoted_runs_ > 0 && lane != lanes_.end(); ++lane) {
    for (Task& task : lane->queue) {
      if (task.has_noted_uses) continue;
      note_uses(task);
      task.has_noted_uses = true;
      --unnoted_runs_;
    }
  }
}

void Dispatcher::note_queued(Task& task) {
  task.has_noted_uses = !task.run || task.reads_replicas || memory_->holds_evicted_blocks();
  if (task.has_noted_uses) {
    note_uses(task);
  } else {
    ++unnoted_runs_;
  }
  for (const Task::Output& output : task.outputs) {
    output.block->set_home(context_->id());
    output.block->serial = task.serial;
    output.block->bundle.store(nullptr, std::memory_order_release);
  }
  memory_->expect(tier_, new_bytes(task));
  if (is_impure(task)) ++impure_tasks_;
}

void Dispatcher::note_dequeued(const Task& task) {
  if (task.has_noted_uses) {
    for (const BlockPtr& input : task.inputs) input->planned_uses.remove(task.serial);
  } else {
    --unnoted_runs_;
  }
  memory_->expect(tier_, -new_bytes(task));
  if (is_impure(task)) --impure_tasks_;
}

void Dispatcher::enqueue(int lane, TaskList& tasks) {
  note_queued(tasks.front());
  TaskList& queue = lanes_.at(lane).queue;
  queue.splice(queue.end(), tasks, tasks.begin());
}

void Dispatcher::wake() {
  const auto has_work = [](const Lane& lane) { return !lane.paused && !lane.queue.empty(); };
  if (running_ || std::ranges::none_of(lanes_, has_work)) return;
  context_->thread().post([this] {
    Lock lock = memory_->lock();
    take_turn(lock, true);
  });
  running_ = true;
}

void Dispatcher::wake_here(Lock& lock) {
  if (std::exchange(running_, true)) return;
  const device::HeapReserve::Access reserve;
  const device::FloatEnvironment::Scope environment(float_environment_);
  device::isolated([&] { take_turn(lock, false); });
}

void Dispatcher::take_turn(Lock& lock, bool may_call_program) {
  bool is_stuck = false;
  for (int turn = 0; turn < launches_per_turn && !is_stuck; ++turn) {
    if (!may_call_program && impure_tasks_ > 0) break;
    is_stuck = !advance_any(lock);
  }
  running_ = false;
  if (!is_stuck) wake();
  if (!running_) hooks_.stalled();
}

bool Dispatcher::active() const { return running_ || std::ranges::any_of(lanes_, &Lane::paused); }

std::optional<std::uint64_t> Dispatcher::oldest_starved() const {
  std::optional<std::uint64_t> oldest;
  for (const Lane& lane : lanes_) {
    if (lane.starved && (!oldest || lane.queue.front().serial < *oldest)) {
      oldest = lane.queue.front().serial;
    }
  }
  return oldest;
}

void Dispatcher::give_up_on_starved() {
  const auto oldest = oldest_starved();
  for (Lane& lane : lanes_) {
    if (!lane.starved || lane.queue.front().serial != oldest) continue;
    Task& task = lane.queue.front();
    if (!std::exchange(task.had_last_try, true) && memory_->forget_refusals()) continue;
    lane.refusal = {memory_->out_of_memory(describe(task), footprint_bytes(task), tier_),
                    task.serial, task.sweep};
  }
  wake();
}

bool Dispatcher::is_ready(const Task& task) const {
  if (task.updates && task.inputs.back().use_count() > 1 && hooks_.expects_release()) return false;
  return producers_issued(task);
}

bool Dispatcher::advance_any(Lock& lock) {
  std::array<std::pair<std::uint64_t, int>, device::lane_count> ready;
  auto* end = ready.data();
  for (int i = 0; i < device::lane_count; ++i) {
    Lane& lane = lanes_.at(i);
    lane.starved = false;
    if (lane.paused || lane.queue.empty() || !is_ready(lane.queue.front())) continue;
    // An older task that looks for room in vain would evict what has just been loaded.
    *end++ = {std::exchange(lane.loading, false) ? 0 : lane.queue.front().serial, i};
  }
  while (end != ready.data()) {
    auto* const oldest = std::min_element(ready.data(), end);
    const int i = std::exchange(*oldest, *--end).second;
    const Room room = advance(lock, i);
    if (room == Room::ready) return true;
    // Nothing overtakes a task whose memory is on its way. One that found none at all must let
    // others by, since they may free some.
    if (room == Room::later) return false;
    lanes_.at(i).starved = true;
  }
  return false;
}

Room Dispatcher::advance(Lock& lock, int lane_index) {
  Lane& lane = lanes_.at(lane_index);
  TaskList& queue = lane.queue;
  std::exception_ptr error = lane.refusal.covers(queue.front()) ? lane.refusal.error : nullptr;
  if (cancelled_) error = std::make_exception_ptr(Error{"the runtime has shut down"});
  if (device::HeapReserve::is_draining()) error = full_heap_error();
  if (!error && queue.front().run) return advance_run(lock, lane_index);
  if (!error && queue.front().step != 0 && !queue.front().ordered &&
      waits_for_link(queue.front(), memory_->host())) {
    run_resident_steps_first(queue, tier_);
  }
  Task& head = queue.front();
  if (!error && head.run) return Room::ready;  // It has just been moved up.
  if (head.updates && !head.in_place && head.inputs.back().use_count() == 1) {
    memory_->expect(tier_, -new_bytes(head));
    head.in_place = true;
  }
  const device::LabelScope label(head.label);  // For the copies and evictions that it causes.
  std::deque<Claim> claims;
  try {
    if (!error && !is_doomed(head)) {
      // A batch starts when its last upload ends, so a task that needs one goes alone.
      const bool alone = !head.call.kernel || waits_for_link(head, memory_->host());
      const Room room = claims.emplace_back(*memory_, tier_, head).reserve(Effort::evict);
      lane.loading = room == Room::later && is_loading(head);
      if (lane.loading) prefetch_from_disk(queue);
      if (room != Room::ready) return room;
      if (!alone) fill_batch(queue, claims);
    }
  } catch (const std::exception&) {
    error = std::current_exception();
    claims.clear();
  }
  if (claims.empty()) {
    retire(lock, dequeue(lane, 1), error);
  } else {
    launch(lock, lane_index, claims);
  }
  return Room::ready;
}

Room Dispatcher::advance_run(Lock& lock, int lane_index) {
  Lane& lane = lanes_.at(lane_index);
  Task& head = lane.queue.front();
  const device::LabelScope label(head.label);
  // A failed input must reach only the jobs that read it.
  const bool is_sound = std::ranges::all_of(
      head.inputs, [](const BlockPtr& input) { return input->state == Block::State::issued; });
  std::deque<Claim> claims;
  bool awaits_slab = false;
  const std::exception_ptr error = device::failure_in([&] {
    if (is_sound &&
        claims.emplace_back(*memory_, tier_, head).reserve(Effort::free_room) == Room::ready) {
      return;
    }
    claims.clear();
    awaits_slab = memory_->is_resizing(tier_);
    if (!awaits_slab) split_head(lock, lane.queue);
  });
  if (error) {
    claims.clear();
    retire(lock, dequeue(lane, 1), error);
  } else if (!claims.empty()) {
    launch(lock, lane_index, claims);
  }
  return awaits_slab ? Room::later : Room::ready;
}

// Blocks are made and let go of without the lock. Only the running thread takes tasks.
void Dispatcher::split_head(Lock& lock, TaskList& queue) {
  const Task& whole = queue.front();
  TaskList tasks;
  lock.unlock();
  std::exception_ptr error = device::failure_in([&] { tasks = split_run(whole); });
  lock = memory_->lock();
  auto noted = tasks.begin();
  if (!error) {
    error = device::failure_in([&] {
      for (; noted != tasks.end(); ++noted) note_queued(*noted);
    });
  }
  if (error) {
    std::for_each(tasks.begin(), noted, [&](const Task& task) { note_dequeued(task); });
  } else {
    note_dequeued(whole);
    queue.splice(std::next(queue.begin()), tasks);
    tasks.splice(tasks.end(), queue, queue.begin());
  }
  lock.unlock();
  tasks.clear();
  lock = memory_->lock();
  if (error) std::rethrow_exception(error);
}

/// Claims the like tasks behind the head for its launch.
void Dispatcher::fill_batch(TaskList& queue, std::deque<Claim>& claims) {
  const auto& kernel = queue.front().call.kernel;
  for (Task& task : queue | std::views::drop(1)) {
    if (claims.size() >= kernel->batch_limit() || task.call.kernel != kernel || task.run ||
        task.updates || !producers_issued(task) || is_doomed(task)) {
      return;
    }
    if (claims.emplace_back(*memory_, tier_, task).reserve(Effort::free_room) != Room::ready) {
      return claims.pop_back();
    }
  }
}

bool Dispatcher::is_loading(const Task& task) const {
  return std::ranges::any_of(task.inputs, [&](const BlockPtr& input) {
    const Copy* copy = input->copy_in(tier_);
    return copy != nullptr && copy->loading;
  });
}

// Only while the head's own blocks are loading: before that, the room is the head's. A prefetched
// copy is clean, so it is simply dropped again if the head turns out to need its room.
void Dispatcher::prefetch_from_disk(const TaskList& queue) {
  Leases leases(*memory_, tier_);
  std::size_t total_bytes = 0;
  int count = 0;
  for (const Task& task : queue) {
    total_bytes += footprint_bytes(task);
    if (count++ > disk_prefetch_tasks || total_bytes > memory_->budget_bytes(tier_) / 3) return;
    if (leases.take(task, Effort::evict) == Room::none) return;
  }
}

/// Only the first task of a batch can be a run, or an update.
void Dispatcher::start(const TaskList& tasks, device::Stream& stream,
                       std::vector<device::Launch> batch,
                       std::span<device::Nanoseconds* const> times) const {
  const Task& first = tasks.front();
  const auto launch = [&](const device::Kernel& kernel, std::vector<device::Launch> jobs,
                          const device::LabelText& label, std::size_t turn) {
    if (skips_kernels_) return;
    stream.timed({kernel.name(), 0, jobs.size(), label}, times.empty() ? nullptr : times[turn],
                 [&] {
                   const device::LaunchPass pass(stream.context().properties().kind);
                   if (first.updates && !first.in_place) {
                     stream.copy(jobs[0].outputs[0], jobs[0].inputs[first.inputs.size() - 1],
                                 first.inputs.back()->size_bytes);
                   }
                   kernel.launch(stream, std::move(jobs));
                 });
  };
  if (!first.run)
    return launch(*first.call.kernel, std::move(batch), label_of(tasks, &Task::label), 0);
  for (std::size_t turn = 0; const Run::Batch& jobs : first.run->batches) {
    const auto own = label_of(jobs, [&](auto job) -> auto& { return first.run->jobs[job].label; });
    launch(first.run->kernel_of(jobs), bind_batch(first, jobs, batch.front()),
           own ? own : first.label, turn++);
  }
}

void Dispatcher::launch(Lock& lock, int lane_index, std::deque<Claim>& claims) {
  Lane& lane = lanes_.at(lane_index);
  device::Stream& stream = context_->compute_stream(lane_index);
  TaskList tasks = dequeue(lane, claims.size());
  const device::Kernel* kernel = tasks.front().call.kernel.get();
  device::EventSet after;
  std::vector<device::Launch> batch;
  batch.reserve(claims.size());
  for (const Claim& claim : claims) batch.push_back(claim.bind(after));
  const Run* run = tasks.front().run.get();
  std::vector<device::Nanoseconds*> times(!timed_ || kernel == nullptr ? 0
                                          : run != nullptr             ? run->batches.size()
                                                                       : 1);
  for (std::size_t i = 0; i < times.size(); ++i) {
    const device::Kernel& its = run != nullptr ? run->kernel_of(run->batches[i]) : *kernel;
    KernelTime& entry = kernel_times_[std::string(its.name())];
    entry.tasks += run != nullptr ? run->batches[i].size() : tasks.size();
    times[i] = &entry.time;
  }

  std::exception_ptr error;
  const auto attempt = [&](const auto& action) {
    const std::exception_ptr failure = device::failure_in(action);
    if (!error) error = failure;
  };
  const bool gives_verdict =
      run != nullptr ? run->verdicts > 0 : kernel != nullptr && kernel->gives_verdict();
  device::Event done;
  launching_ = true;
  lock.unlock();
  if (kernel != nullptr) {
    attempt([&] {
      stream.wait(after);
      for (std::size_t i = 0; gives_verdict && i < batch.size(); ++i) {
        batch[i].verdict = verdicts_of(lane_index) + i;
      }
      start(tasks, stream, std::move(batch), times);
    });
    attempt([&] { done = stream.record(); });  // Even a failed launch may have queued something.
  }
  lock = memory_->lock();
  launching_ = false;
  for (Claim& claim : claims) claim.commit(done);

  if (gives_verdict && !error) {
    const auto judged = std::make_shared<TaskList>(std::move(tasks));
    watch(lane, done, [this, judged, lane_index](Lock& held, const std::exception_ptr& failure) {
      failure ? retire(held, std::move(*judged), failure)
              : judge(held, lane_index, std::move(*judged));
    });
    return;
  }
  lane.in_flight.push_back(done);
  while (!lane.in_flight.empty() && lane.in_flight.front().seen()) lane.in_flight.pop_front();
  if (lane.in_flight.size() >= most_in_flight && !error) {
    watch(lane, lane.in_flight[most_in_flight / 4], [](Lock&, const std::exception_ptr&) {});
  }
  retire(lock, std::move(tasks), error);
}

TaskList Dispatcher::dequeue(Lane& lane, std::size_t count) {
  TaskList tasks;
  tasks.splice(tasks.end(), lane.queue, lane.queue.begin(),
               std::next(lane.queue.begin(), static_cast<std::ptrdiff_t>(count)));
  for (const Task& task : tasks) note_dequeued(task);
  return tasks;
}

void Dispatcher::judge(Lock& lock, int lane, TaskList tasks) {
  if (const Task& task = tasks.front(); task.run) {
    for (const Run::Job& job : task.run->jobs) {
      if (!job.verdict) continue;
      const auto failure =
          device::failure_in([&] { job.call.kernel->check(verdicts_of(lane)[*job.verdict]); });
      if (!failure) continue;
      for (const std::uint32_t value : task.run->operands_of(job).subspan(job.inputs)) {
        memory_->fail(*task.outputs[task.run->values[value].at].block, failure);
      }
    }
    return retire(lock, std::move(tasks), nullptr);
  }
  TaskList accepted;
  for (const std::int64_t* verdict = verdicts_of(lane); !tasks.empty(); ++verdict) {
    const auto failure = device::failure_in([&] { tasks.front().call.kernel->check(*verdict); });
    TaskList rejected;
    TaskList& to = failure ? rejected : accepted;
    to.splice(to.end(), tasks, tasks.begin());
    if (failure) retire(lock, std::move(rejected), failure);
  }
  retire(lock, std::move(accepted), nullptr);
}

void Dispatcher::retire(Lock& lock, TaskList tasks, const std::exception_ptr& error) {
  for (const Task& task : tasks) {
    for (const Task::Output& output : task.outputs) {
      const std::exception_ptr inherited = task.run ? nullptr : inherited_failure(task, output);
      if (inherited || error) {
        memory_->fail(*output.block, inherited ? inherited : error);
      } else if (output.block->state == Block::State::planned) {
        output.block->state = Block::State::issued;
      }
    }
    memory_->forget_unshared(task.inputs);
  }
  lock.unlock();
  const std::size_t weight = tasks.empty() ? 0 : tasks.front().weight();  // A run is alone.
  for (Task& task : tasks) {
    task.inputs.clear();
    task.outputs.clear();
    task.run = nullptr;
    if (is_impure(task)) task.call = {};
  }
  lock = memory_->lock();
  for (const Task& task : tasks) hooks_.retired(task.generation, weight);
  if (spent_.size() < most_spent_tasks) spent_.splice(spent_.end(), tasks);
  memory_->announce_progress();
}

void Dispatcher::watch(Lane& lane, device::Event event,
                       std::function<void(Lock&, std::exception_ptr)> then) {
  lane.paused = true;
  lane.watcher.post([this, &lane, event, then = std::move(then)] {
    const std::exception_ptr error = device::failure_in([&] { event.synchronize(); });
    Lock lock = memory_->lock();
    then(lock, error);
    lane.paused = false;
    wake();
    if (!running_) hooks_.stalled();
  });
}

std::int64_t* Dispatcher::verdicts_of(int lane) {
  static_assert(Run::most_verdicts >= device::Kernel::largest_verdict_batch);
  constexpr std::size_t lane_bytes = Run::most_verdicts * sizeof(std::int64_t);
  if (verdicts_.data() == nullptr) {
    verdicts_ = device::Storage(context_->host_memory(), device::lane_count * lane_bytes);
  }
  return reinterpret_cast<std::int64_t*>(verdicts_.data() + lane * lane_bytes);
}

void Dispatcher::add_kernel_counters(std::map<std::string, KernelCounters>& totals) const {
  for (const auto& [name, entry] : kernel_times_) {
    if (entry.tasks == 0) continue;
    totals[name].tasks += entry.tasks;
    totals[name].nanoseconds += entry.time;
  }
}

void Dispatcher::reset_kernel_counters() {
  // The entries stay, since streams may still add to them.
  for (auto& [name, entry] : kernel_times_) {
    entry.tasks = 0;
    entry.time = 0;
  }
}

}  // namespace spillway::scheduler
