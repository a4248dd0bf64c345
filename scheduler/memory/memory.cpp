// Which copies exist, and how one is made from another.
#include "scheduler/memory/memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <spillway/errors.hpp>
#include <spillway/interruption.hpp>
#include <thread>
#include <utility>

#include "device/failure.hpp"
#include "device/host.hpp"
#include "device/sizes.hpp"

namespace spillway::scheduler {

using device::format_bytes;
using device::Reservation;

namespace {

/// The links to the host that some devices have. Logical ones share that of their physical one.
int link_count(const std::vector<device::DeviceContext*>& devices, std::optional<int> node = {}) {
  std::set<int> ordinals;
  for (const device::DeviceContext* context : devices) {
    const device::DeviceProperties& properties = context->properties();
    if (!node || properties.host_node == *node) ordinals.insert(properties.ordinal);
  }
  return static_cast<int>(ordinals.size());
}

/// On a large host two cores are left to the driver: with all of them copying, uploads slow down.
int upload_thread_count(int links) {
  const int threads = device::host_thread_count();
  return threads > 4 ? std::min(threads - 2, 14 * links) : threads;
}

bool has_spare_cores() {
  static const bool answer = device::host_thread_count() >= 8;
  return answer;
}

}  // namespace

Block::~Block() {
  if (is_tracked) memory->forget(*this);
  if (tally) *tally -= size_bytes;
}

Memory::Memory(std::vector<device::DeviceContext*> devices, const MemorySettings& settings,
               std::function<void()> on_progress, std::function<void()> before_eviction)
    : on_progress_(std::move(on_progress)),
      before_eviction_(std::move(before_eviction)),
      devices_(std::move(devices)),
      policy_(make_policy(settings.eviction)),
      timed_(settings.timed),
      copier_(settings.copier),
      distances_(settings.distances),
      upload_threads_(upload_thread_count(link_count(devices_))),
      file_(settings.spill_dir, settings.disk_bytes) {
  const bool spans_nodes = std::ranges::any_of(devices_, [&](const auto* context) {
    return context->properties().host_node != devices_.front()->properties().host_node;
  });
  for (device::DeviceContext* context : devices_) {
    const int node = context->properties().host_node;
    nodes_.try_emplace(
        node, spans_nodes ? context->nearby_host_memory() : context->host_memory(),
        std::min(2 * device::host_thread_count() + 4, 36 * link_count(devices_, node)));
    tiers_.emplace_back(context->device_memory(), settings.device_bytes);
  }
  tiers_.emplace_back(devices_.front()->nearby_host_memory(), settings.host_bytes);
  for (int i = 0; i < 4; ++i) store_threads_.emplace_back("spillway-store");
  while (settings.resizes_aside && slab_threads_.size() < tiers_.size()) {
    slab_threads_.emplace_back("spillway-slabs");
  }
}

Memory::~Memory() = default;

void Memory::announce_progress() {
  wake_waiters();
  on_progress_();
}

// A device takes a small operation in less time than a thread needs to fall asleep and wake again.
void Memory::await_progress(Lock& held) {
  using namespace std::chrono_literals;
  const std::uint64_t seen = announcements_;
  if (!has_spinner_) {
    const bool shares_its_core =
        !has_spare_cores() || devices_[0]->properties().kind != device::DeviceKind::cuda;
    has_spinner_ = true;
    held.unlock();
    const auto bedtime = std::chrono::steady_clock::now() + 200us;
    while (announcements_ == seen && std::chrono::steady_clock::now() < bedtime) {
      if (shares_its_core) std::this_thread::yield();
    }
    held = lock();
    has_spinner_ = false;
  }
  if (announcements_ == seen) {
    mutex_.wait_for(progressed_, Interruption::is_possible() ? std::optional(Interruption::period)
                                                             : std::nullopt);
  }
}

void Memory::await_progress_or_interruption(Lock& held) {
  if (!Interruption::is_due()) return await_progress(held);
  held.unlock();
  const std::exception_ptr interrupted = device::failure_in(Interruption::check);
  held.lock();
  if (interrupted) std::rethrow_exception(interrupted);
}

std::size_t Memory::budget_bytes(TierId tier) const {
  return tiers_[tier].allocator.budget_bytes();
}

bool Memory::could_empty_devices(std::size_t more_bytes) const {
  for (const Tier& tier : tiers_) more_bytes += tier.allocator.used_bytes();
  return more_bytes <= budget_bytes(host()) ||
         more_bytes - budget_bytes(host()) <= file_.budget_bytes() - file_.used_bytes();
}

Room Memory::allocate(TierId tier, std::size_t size_bytes, Effort effort, Reservation& range) {
  if (const Room room = take_free(tier, size_bytes, range); room != Room::none) return room;
  if (effort == Effort::free_room || size_bytes > budget_bytes(tier)) return Room::none;
  before_eviction_();
  return make_room(tier, size_bytes, range);
}

Room Memory::allocate_near(TierId device, std::size_t size_bytes, Effort effort,
                           Reservation& range) {
  device::MemorySource* node = nodes_.at(devices_[device]->properties().host_node).memory;
  const Room room = nodes_.size() > 1 ? take_free(host(), size_bytes, range, node) : Room::none;
  return room != Room::none ? room : allocate(host(), size_bytes, effort, range);
}

void Memory::free(TierId tier, Reservation range) { tiers_[tier].allocator.free(std::move(range)); }

Copy& Memory::attach(Block& block, TierId tier, Reservation range, device::Event ready) {
  range.users.add(ready.whatever_the_outcome());
  std::vector<Block*>& blocks = tiers_[tier].blocks;
  blocks.push_back(&block);
  if (!block.is_tracked) block.is_tracked = true;  // Its destructor reads that without the lock.
  return block.copies.add(Copy{tier, std::move(range), std::move(ready), blocks.size() - 1});
}

Reservation Memory::detach(Block& block, TierId tier) {
  Copy* const copy = block.copy_in(tier);
  std::vector<Block*>& blocks = tiers_[tier].blocks;
  blocks.back()->copy_in(tier)->place = copy->place;
  blocks[copy->place] = blocks.back();
  blocks.pop_back();
  Reservation range = std::move(copy->range);
  block.copies.erase(copy);
  return range;
}

void Memory::fail(Block& block, std::exception_ptr cause) {
  block.state = Block::State::failed;
  block.error = std::move(cause);
  for (std::size_t i = block.copies.size(); i-- > 0;) {
    if (block.copies[i].may_be_dropped()) drop(block, block.copies[i].tier);
  }
  drop_from_store(block);
}

// It is held for microseconds, and a thread that sleeps on it takes tens of those to wake.
Memory::Lock Memory::lock() {
  using namespace std::chrono_literals;
  std::unique_lock held(mutex_, std::try_to_lock);
  if (held) return held;
  const auto bedtime = std::chrono::steady_clock::now() + (has_spare_cores() ? 50us : 0us);
  while (std::chrono::steady_clock::now() < bedtime) {
    if (held.try_lock()) return held;
  }
  held.lock();
  return held;
}

Copy* Memory::nearest_copy(Block& block) {
  Copy* nearest = nullptr;
  for (Copy& copy : block.copies) {
    if (copy.loading) continue;
    if (copy.tier == to_index(block.home)) return &copy;
    if (nearest == nullptr || copy.tier < nearest->tier) nearest = &copy;
  }
  return nearest;
}

Copy* Memory::source_for(Block& block, TierId device) const {
  // From the host a block crosses the bus once.
  const auto distance = [&](const Copy& copy) {
    return copy.tier == host() ? device::Distances::through_host - 1
                               : distances_.between(device, copy.tier);
  };
  Copy* best = nearest_copy(block);
  for (Copy& copy : block.copies) {
    if (!copy.loading && distance(copy) < distance(*best)) best = &copy;
  }
  return best;
}

bool Memory::has_other_copy(const Block& block, TierId tier) {
  return block.is_spare() || block.is_stored() ||
         std::ranges::any_of(block.copies,
                             [&](const Copy& copy) { return copy.tier != tier && !copy.loading; });
}

void Memory::replicate(std::string_view why, Block& block, TierId from, TierId to,
                       Reservation range) {
  Copy& source = *block.copy_in(from);
  device::Stream& stream = to == host()     ? devices_[from]->download_stream()
                           : from == host() ? devices_[to]->upload_stream()
                                            : devices_[to]->peer_stream();
  TimedFlow& flow = to == host()     ? tiers_[from].traffic.out
                    : from == host() ? tiers_[to].traffic.in
                                     : tiers_[to].traffic.from_peers;
  device::EventSet after = range.users;
  after.add(source.ready);
  const bool by_copier = copier_ != nullptr && from != host() && to != host();
  auto enqueue = [this, &stream, after = std::move(after),
                  activity = device::Activity{why, block.size_bytes}, time = timer(flow),
                  holder = by_copier ? devices_[from] : nullptr, target = range.data,
                  bytes = source.range.data, ready = source.ready] {
    // A stream that came to wait for one half of a group, ahead of the other half, would hang. So
    // no other group's waits or events may come in between.
    after.queue();
    std::unique_lock turn(copier_mutex_, std::defer_lock);
    if (holder != nullptr) turn.lock();
    stream.wait(after);
    stream.timed(activity, time, [&] {
      if (holder == nullptr) return stream.copy(target, bytes, activity.size_bytes);
      copier_->copy(stream, target, *holder, bytes, ready, activity.size_bytes);
    });
    return stream.record();
  };
  device::Event done;
  try {
    done = devices_.size() > 1 ? stream.context().defer(stream, std::move(enqueue)) : enqueue();
  } catch (const std::exception&) {
    free(to, std::move(range));
    throw;
  }
  flow.bytes += block.size_bytes;
  source.range.users.add(done.whatever_the_outcome());
  attach(block, to, std::move(range), std::move(done));
}

Room Memory::fetch(Block& block, TierId device, Effort effort) {
  if (const Copy* here = block.copy_in(device)) return here->loading ? Room::later : Room::ready;
  const auto is_far = [&](const Copy* copy) { return copy == nullptr || copy->tier == host(); };
  if (is_far(nearest_copy(block))) {
    if (effort == Effort::free_room) return Room::none;
    // Another device's load from the disk will serve this one too.
    if (std::ranges::any_of(block.copies, &Copy::loading)) return Room::later;
    loop_length_ =
        std::max(now_ - block.last_use, loop_length_ - device::ceil_div(loop_length_, 8UL));
  }
  Reservation range;
  ++block.wanted;
  Room room = Room::none;
  const auto error =
      device::failure_in([&] { room = allocate(device, block.size_bytes, effort, range); });
  --block.wanted;
  if (error) std::rethrow_exception(error);
  if (room != Room::ready) return room;
  // Making room may have changed which copies there are.
  if (const Copy* source = source_for(block, device)) {
    replicate(source->tier == host() ? "fetch from host" : "fetch from peer", block, source->tier,
              device, std::move(range));
    return Room::ready;
  }
  start_load(block, device, std::move(range));
  return Room::later;
}

Room Memory::offload(Block& block) {
  if (block.saving || std::ranges::any_of(block.copies, &Copy::loading)) return Room::later;
  if (block.copy_in(host()) == nullptr && !block.is_stored()) {
    const Room room = copy_down(block, nearest_copy(block)->tier, false);
    if (room != Room::ready) return room;
  }
  for (TierId tier = 0; tier < host(); ++tier) {
    const Copy* copy = block.copy_in(tier);
    if (copy != nullptr && copy->may_be_dropped()) drop(block, tier);
  }
  return Room::ready;
}

void Memory::count_tasks(TierId device, std::size_t count, std::size_t bytes_written) {
  now_ += count;
  tiers_[device].traffic.tasks += count;
  tiers_[device].traffic.bytes_written += bytes_written;
}

void Memory::note_use(Block& block) const {
  block.last_use = now_;
  ++block.use_count;
}

void Memory::release_cached(Lock& lock) {
  // From the far end, so that what is left of each block is its nearest copy.
  for (Block* block : std::vector(twins_.begin(), twins_.end())) {
    if (is_redundant_in_store(*block)) drop_from_store(*block);
  }
  for (TierId tier = tiers_.size(); tier-- > 0;) {
    for (Block* block : std::vector(tiers_[tier].blocks)) {
      const Copy* copy = block->copy_in(tier);
      const bool spare = copy != nearest_copy(*block) || block->is_spare();
      if (copy->may_be_dropped() && spare) drop(*block, tier);
    }
  }
  trim_slabs(lock);
  file_.trim();
}

void Memory::forget(Block& block) noexcept {
  const Lock held = lock();
  drop_copies(block);
}

void Memory::forget_unshared(std::span<const BlockPtr> blocks) noexcept {
  for (const BlockPtr& block : blocks) {
    if (block.use_count() != 1) continue;
    drop_copies(*block);
    block->is_tracked = false;
  }
}

void Memory::drop_copies(Block& block) {
  while (!block.copies.empty()) drop(block, block.copies[0].tier);
  drop_from_store(block);
}

std::exception_ptr Memory::out_of_memory(std::string_view what, std::size_t size_bytes,
                                         TierId tier) {
  const auto usage = [](std::uint64_t used, std::uint64_t budget) {
    return fmt::format("{} of {}", format_bytes(used), format_bytes(budget));
  };
  forget_refusals();
  const device::SlabAllocator& in_tier = tiers_[tier].allocator;
  const device::SlabAllocator& in_host = tiers_[host()].allocator;
  const bool on_device = tier != host();
  std::string advice = "Drop matrices, or raise ";
  if (on_device) advice += "device_memory (SPILLWAY_DEVICE_MEMORY), ";
  advice += "host_memory (SPILLWAY_HOST_MEMORY) or disk_space (SPILLWAY_DISK_SPACE)";
  if (on_device && size_bytes > in_tier.budget_bytes()) {
    advice =
        "One task must fit one device: raise device_memory (SPILLWAY_DEVICE_MEMORY) or, unless an "
        "operand is taken whole, lower block_size (SPILLWAY_BLOCK_SIZE)";
  } else if (on_device && in_tier.starved()) {
    advice +=
        ". The device has less free memory than its budget: is another process using it, or is "
        "ulimit -v set?";
  }
  if (far_ != nullptr && far_->has_lenders()) {
    advice += fmt::format(". Other ranks hold {} and lend no more (SPILLWAY_LEND_MEMORY)",
                          format_bytes(borrowed_bytes_));
  }
  if (!disk_failure_.empty()) advice += ". Also, " + std::exchange(disk_failure_, {});
  return std::make_exception_ptr(OutOfMemory{fmt::format(
      "{} needs {} {}. In use: {}host {}, disk {}. {}", what, format_bytes(size_bytes),
      on_device ? fmt::format("on device {}", tier) : "off the devices",
      on_device ? fmt::format("device {}, ", usage(in_tier.used_bytes(), in_tier.budget_bytes()))
                : "",
      usage(in_host.used_bytes(), in_host.budget_bytes()),
      usage(file_.used_bytes(), file_.budget_bytes()), advice)});
}

TierCounters Memory::Traffic::snapshot() const {
  const auto plain = [](const TimedFlow& flow) { return Flow{flow.bytes, flow.time}; };
  return {0,
          {},
          tasks,
          bytes_written,
          evictions,
          bytes_evicted_to_peers,
          plain(in),
          plain(out),
          plain(from_peers)};
}

void Memory::Traffic::reset() {
  tasks = bytes_written = evictions = bytes_evicted_to_peers = 0;
  for (TimedFlow* flow : {&in, &out, &from_peers}) {
    flow->bytes = 0;
    flow->time = 0;
  }
}

Counters Memory::counters() const {
  Counters counters;
  for (const Tier& tier : tiers_) {
    TierCounters& entry = counters.devices.emplace_back(tier.traffic.snapshot());
    entry.budget_bytes = tier.allocator.budget_bytes();
    entry.allocator = tier.allocator.stats();
  }
  counters.host = counters.devices.back();
  counters.devices.pop_back();
  counters.disk = disk_traffic_.snapshot();
  counters.disk.budget_bytes = file_.budget_bytes();
  counters.disk.allocator = disk_allocations_;
  return counters;
}

void Memory::reset_counters() {
  for (Tier& tier : tiers_) {
    tier.traffic.reset();
    tier.allocator.reset_stats();
  }
  disk_traffic_.reset();
  disk_allocations_ = {.peak_bytes = file_.used_bytes()};
}

}  // namespace spillway::scheduler
