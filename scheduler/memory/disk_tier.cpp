// Moving blocks to and from the spill file, on threads of their own.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <utility>

#include "device/sizes.hpp"
#include "scheduler/memory/memory.hpp"

namespace spillway::scheduler {
namespace {

constexpr std::size_t chunk_bytes = SpillFile::chunk_bytes;

/// A write past the process's file size limit should fail, not kill it.
void ignore_file_size_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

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

}  // namespace

bool Memory::disk_has_room(std::size_t size_bytes) const {
  return disk_failure_.empty() && file_.budget_bytes() - file_.used_bytes() >= size_bytes;
}

std::optional<SpillFile::Record> Memory::reserve_disk(std::size_t size_bytes) {
  if (!disk_failure_.empty() || size_bytes > file_.budget_bytes()) return std::nullopt;
  const std::uint64_t length = file_.length_bytes();
  auto record = file_.allocate(size_bytes);
  for (auto twin = disk_twins_.begin(); !record && twin != disk_twins_.end();) {
    Block& block = **twin++;
    if (nearest_copy(block) == nullptr || block.wanted > 0) continue;
    drop_from_disk(block);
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

void Memory::drop_from_disk(Block& block) {
  if (block.on_disk) file_.free(*block.on_disk);
  block.on_disk.reset();
  disk_twins_.erase(&block);
  disk_failure_.clear();
}

bool Memory::start_save(Block& block, TierId from, bool leaving) {
  auto reserved = reserve_disk(block.size_bytes);
  if (!reserved) return false;
  BlockPtr alive = block.weak_from_this().lock();
  if (!alive) {
    // It has just died. Its room comes back once the lock is dropped, so have the caller ask again.
    file_.free(*reserved);
    run_on_disk_thread(disk_traffic_.in, [] {}, [](const std::exception_ptr&) {});
    return true;
  }
  const auto record = std::make_shared<SpillFile::Record>(std::move(*reserved));
  Copy& source = *block.copy_in(from);
  ++source.leases;
  block.saving = true;
  if (leaving) tiers_[from].leaving_bytes += block.size_bytes;

  const auto write = [this, from, record, size_bytes = block.size_bytes, ready = source.ready,
                      data = source.range.data] {
    ready.synchronize();
    for_each_chunk(size_bytes, [&](std::size_t chunk, std::size_t offset, std::size_t count) {
      const auto put = [&](std::span<const std::byte> bytes) {
        file_.write(*record, chunk, bytes);
      };
      if (from == host()) return put({data + offset, count});
      staging_.download(devices_[from]->download_stream(), timer(tiers_[from].traffic.out),
                        data + offset, count, put);
    });
  };
  run_on_disk_thread(
      disk_traffic_.in, write,
      [this, saved = std::move(alive), from, leaving, record](const std::exception_ptr& error) {
        --saved->copy_in(from)->leases;
        saved->saving = false;
        if (leaving) tiers_[from].leaving_bytes -= saved->size_bytes;
        if (error) {
          // The block is still where it was. Only work that needed its room will fail.
          file_.free(*record);
          disk_failure_ = message_of(error);
          return;
        }
        saved->on_disk = std::move(*record);
        disk_traffic_.in.bytes += saved->size_bytes;
        if (from != host()) tiers_[from].traffic.out.bytes += saved->size_bytes;
        if (leaving && saved->copy_in(from)->may_be_dropped()) evict(*saved, from);
        if (!saved->copies.empty()) disk_twins_.insert(saved.get());
      });
  return true;
}

void Memory::start_load(Block& block, TierId device, device::Reservation range) {
  const auto read = [this, device, record = block.on_disk.value(),  // NOLINT(*-optional-access)
                     size_bytes = block.size_bytes, data = range.data, users = range.users] {
    device::Stream& stream = devices_[device]->upload_stream();
    stream.wait(users);
    for_each_chunk(size_bytes, [&](std::size_t chunk, std::size_t offset, std::size_t count) {
      staging_.upload(stream, timer(tiers_[device].traffic.in), data + offset, count,
                      [&](std::span<std::byte> bytes) { file_.read(record, chunk, bytes); });
    });
  };
  Copy& copy = attach(block, device, std::move(range), {});
  copy.loading = true;
  ++copy.leases;
  run_on_disk_thread(disk_traffic_.out, read,
                     [this, device, loaded = block.shared_from_this()](std::exception_ptr error) {
                       Copy& arrived = *loaded->copy_in(device);
                       arrived.loading = false;
                       --arrived.leases;
                       try {
                         arrived.ready = devices_[device]->upload_stream().record();
                         arrived.range.users.add(arrived.ready);
                       } catch (const std::exception&) {
                         error = std::current_exception();
                       }
                       if (error) {
                         fail(*loaded, std::move(error));
                         return;
                       }
                       disk_twins_.insert(loaded.get());
                       disk_traffic_.out.bytes += loaded->size_bytes;
                       tiers_[device].traffic.in.bytes += loaded->size_bytes;
                     });
}

void Memory::run_on_disk_thread(TimedFlow& flow, std::function<void()> work,
                                std::function<void(std::exception_ptr)> finish) {
  ++activities_;
  disk_threads_[disk_jobs_++ % disk_threads_.size()].post(
      [this, &flow, work = std::move(work), finish = std::move(finish)]() mutable {
        ignore_file_size_signal();
        const auto start = std::chrono::steady_clock::now();
        std::exception_ptr error;
        try {
          work();
        } catch (const std::exception&) {
          error = std::current_exception();
        }
        flow.time += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
        std::unique_lock lock(mutex_);
        finish(error);
        // It may hold the last reference to its block, whose room must be back before anyone
        // concludes that no more is coming.
        lock.unlock();
        finish = nullptr;
        lock.lock();
        --activities_;
        announce_progress();
      });
}

}  // namespace spillway::scheduler
