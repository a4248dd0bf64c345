// Moving blocks to and from the spill file and other ranks, on threads of their own.
#include <algorithm>
#include <chrono>
#include <utility>

#include "device/failure.hpp"
#include "device/sizes.hpp"
#include "scheduler/memory/memory.hpp"

namespace spillway::scheduler {
namespace {

constexpr std::size_t chunk_bytes = SpillFile::chunk_bytes;

template <class Visit>
void for_each_chunk(std::size_t size_bytes, Visit visit) {
  for (std::size_t offset = 0; offset < size_bytes; offset += chunk_bytes) {
    visit(offset / chunk_bytes, offset, std::min(chunk_bytes, size_bytes - offset));
  }
}

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& caught) {
    return caught.what();
  }
}

template <class Work>
void add_time(device::Nanoseconds& total, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  total += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

bool Memory::may_borrow(std::size_t size_bytes) const {
  return far_ != nullptr && !lending_failed_ && far_->may_lend(size_bytes);
}

bool Memory::store_has_room(std::size_t size_bytes) const {
  return may_borrow(size_bytes) ||
         (disk_failure_.empty() && file_.budget_bytes() - file_.used_bytes() >= size_bytes);
}

bool Memory::is_redundant_in_store(Block& block) {
  return (nearest_copy(block) != nullptr || block.is_spare()) && block.wanted == 0 &&
         std::ranges::none_of(block.copies, &Copy::loading);
}

bool Memory::drop_a_twin(bool from_disk) {
  const auto twin = std::ranges::find_if(twins_, [&](Block* block) {
    return block->on_disk.has_value() == from_disk && is_redundant_in_store(*block);
  });
  if (twin == twins_.end()) return false;
  drop_from_store(**twin);
  return true;
}

std::optional<SpillFile::Record> Memory::reserve_disk(std::size_t size_bytes) {
  if (!disk_failure_.empty() || size_bytes > file_.budget_bytes()) return std::nullopt;
  const std::uint64_t length = file_.length_bytes();
  auto record = file_.allocate(size_bytes);
  while (!record && drop_a_twin(true)) {
    ++disk_traffic_.evictions;
    record = file_.allocate(size_bytes);
  }
  if (record) {
    ++disk_allocations_.allocations;
    if (file_.length_bytes() <= length) ++disk_allocations_.reuses;
    disk_allocations_.peak_bytes = std::max(disk_allocations_.peak_bytes, file_.used_bytes());
  }
  return record;
}

void Memory::drop_from_store(Block& block) {
  if (!block.is_stored()) return;
  if (block.on_disk) {
    file_.free(*block.on_disk);
    disk_failure_.clear();
  } else if (block.far && block.far->is_loan) {
    if (far_ != nullptr) far_->give_back(*block.far);
    borrowed_bytes_ -= block.size_bytes;
  }
  block.on_disk.reset();
  block.far.reset();
  twins_.erase(&block);
}

// A lender may refuse. The block is then where it was, and the next attempt goes to the disk.
Memory::Save Memory::save_to_lender(std::size_t size_bytes) {
  const auto loan = std::make_shared<std::optional<FarCopy>>();
  // NOLINTBEGIN(*-optional-access): chunks are written only if there is a loan
  return {"evict to another rank",
          [this, loan, size_bytes] { return (*loan = far_->borrow(size_bytes)).has_value(); },
          [this, loan](std::size_t chunk, auto bytes) {
            far_->write(**loan, chunk * chunk_bytes, bytes);
          },
          [this, loan](Block& block, bool whole, const std::exception_ptr& error) {
            if (whole && !block.far) {
              block.far = *loan;
              borrowed_bytes_ += block.size_bytes;
            } else if (*loan) {
              far_->give_back(**loan);
            }
            // The device has failed or the ranks have parted, so trying again would never end.
            if (error) lending_failed_ = true;
          }};
  // NOLINTEND(*-optional-access)
}

std::optional<Memory::Save> Memory::plan_save(std::size_t size_bytes) {
  if (may_borrow(size_bytes)) return save_to_lender(size_bytes);
  auto reserved = reserve_disk(size_bytes);
  if (!reserved)
    return drop_a_twin(false) ? std::optional(save_to_lender(size_bytes)) : std::nullopt;
  const auto record = std::make_shared<SpillFile::Record>(std::move(*reserved));
  return Save{"evict to disk", [] { return true; },
              [this, record](std::size_t chunk, auto bytes) {
                add_time(disk_traffic_.in.time, [&] { file_.write(*record, chunk, bytes); });
              },
              [this, record](Block& block, bool whole, const std::exception_ptr& error) {
                if (whole && !block.far) {
                  block.on_disk = std::move(*record);
                  disk_traffic_.in.bytes += block.size_bytes;
                  return;
                }
                // The block is still where it was. Only work that needed its room will fail.
                file_.free(*record);
                if (error) disk_failure_ = message_of(error);
              }};
}

bool Memory::start_save(Block& block, TierId from, bool leaving) {
  const std::optional<Save> planned = plan_save(block.size_bytes);
  if (!planned) return false;
  BlockPtr alive = block.weak_from_this().lock();
  if (!alive) {
    // It has just died. Its room comes back once the lock is dropped, so have the caller ask again.
    planned->end(block, false, nullptr);
    run_on_store_thread([] {}, [](const std::exception_ptr&) {});
    return true;
  }
  Copy& source = *block.copy_in(from);
  ++source.leases;
  block.saving = true;
  if (leaving) tiers_[from].leaving_bytes += block.size_bytes;

  const auto whole = std::make_shared<bool>(false);
  const auto write = [this, from, whole, save = *planned, size_bytes = block.size_bytes,
                      ready = source.ready, data = source.range.data] {
    ready.synchronize();
    if (!save.begin()) return;
    const device::HostActivity activity(devices_[0]->timeline(), {save.name, size_bytes});
    for_each_chunk(size_bytes, [&](std::size_t chunk, std::size_t offset, std::size_t count) {
      const auto put = [&](std::span<const std::byte> bytes) { save.write(chunk, bytes); };
      if (from == host()) return put({data + offset, count});
      staging_of(from).download(devices_[from]->download_stream(), timer(tiers_[from].traffic.out),
                                data + offset, count, put);
    });
    *whole = true;
  };
  run_on_store_thread(write, [this, saved = std::move(alive), from, leaving, whole,
                              end = planned->end](const std::exception_ptr& error) {
    --saved->copy_in(from)->leases;
    saved->saving = false;
    if (leaving) tiers_[from].leaving_bytes -= saved->size_bytes;
    end(*saved, *whole, error);
    if (!*whole) return;
    if (from != host()) tiers_[from].traffic.out.bytes += saved->size_bytes;
    if (leaving && saved->copy_in(from)->may_be_dropped()) evict(*saved, from);
    if (!saved->copies.empty()) note_twin(*saved);
  });
  return true;
}

void Memory::note_twin(Block& block) {
  if (block.on_disk || (block.far && block.far->is_loan)) twins_.insert(&block);
}

void Memory::start_load(Block& block, TierId device, device::Reservation range) {
  device::Stream& stream = devices_[device]->upload_stream();
  const auto read = [this, device, &stream, record = block.on_disk, far = block.far,
                     size_bytes = block.size_bytes, data = range.data, users = range.users] {
    stream.wait(users);
    const device::HostActivity activity(
        devices_[device]->timeline(),
        {far ? "fetch from another rank" : "fetch from disk", size_bytes});
    for_each_chunk(size_bytes, [&](std::size_t chunk, std::size_t offset, std::size_t count) {
      const auto get = [&](std::span<std::byte> bytes) {
        if (far) return far_->read(*far, offset, bytes);
        add_time(disk_traffic_.out.time, [&] { file_.read(record.value(), chunk, bytes); });
      };
      staging_of(device).upload(stream, timer(tiers_[device].traffic.in), data + offset, count,
                                get);
    });
  };
  const auto arrival = std::make_shared<device::Event>();
  const auto load = [read, arrival, &stream] {
    const std::exception_ptr error = device::failure_in(read);
    *arrival = stream.record();  // Even a failed load may have queued some chunks.
    if (error) std::rethrow_exception(error);
  };
  Copy& copy = attach(block, device, std::move(range), {});
  copy.loading = true;
  ++copy.leases;
  if (block.far && !block.far->is_loan) ++block.fetches;
  run_on_store_thread(load, [this, device, arrival, loaded = block.shared_from_this()](auto error) {
    Copy& arrived = *loaded->copy_in(device);
    arrived.loading = false;
    --arrived.leases;
    arrived.ready = *arrival;
    arrived.range.users.add(arrived.ready);
    if (error) return fail(*loaded, std::move(error));
    note_twin(*loaded);
    if (loaded->on_disk) disk_traffic_.out.bytes += loaded->size_bytes;
    tiers_[device].traffic.in.bytes += loaded->size_bytes;
  });
}

void Memory::run_on_store_thread(std::function<void()> work,
                                 std::function<void(std::exception_ptr)> finish) {
  run_on(store_threads_[store_jobs_++ % store_threads_.size()], std::move(work), std::move(finish));
}

void Memory::run_on(device::Worker& thread, std::function<void()> work,
                    std::function<void(std::exception_ptr)> finish) {
  thread.post([this, work = std::move(work), finish = std::move(finish),
               label = device::current_label()]() mutable {
    const device::LabelScope scope(label);
    const std::exception_ptr error = device::failure_in(work);
    std::unique_lock lock(mutex_);
    finish(error);
    // It may hold the last reference to its block, whose room must be back before anyone
    // concludes that no more is coming.
    lock.unlock();
    finish = nullptr;
    lock.lock();
    end_activity();
  });
  begin_activity();
}

}  // namespace spillway::scheduler
