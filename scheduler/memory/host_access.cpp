// The program's own reads and writes of blocks. They run on its thread and on TBB's, because one
// core cannot fill or drain staging buffers as fast as the link moves them.
#include <algorithm>
#include <spillway/errors.hpp>
#include <utility>

#include "device/failure.hpp"
#include "device/parallel.hpp"
#include "device/sizes.hpp"
#include "scheduler/memory/memory.hpp"

namespace spillway::scheduler {
namespace {

constexpr std::size_t store_chunk_bytes = Staging::buffer_bytes;
/// Small enough that the link takes the staged bytes from the host's cache and not from its RAM,
/// and that the cores find there those that it brings.
constexpr std::size_t link_chunk_bytes = 2 * device::mib;

/// Visits chunks [first, last) of `size_bytes` in all, in `arena`, else in the caller's.
template <class Visit>
void share_chunks(tbb::task_arena* arena, std::size_t first, std::size_t last,
                  std::size_t size_bytes, const Visit& visit) {
  // Waking other threads takes as long as a few chunks do.
  if (last - first == 1 || size_bytes <= 4 * device::mib) {
    for (std::size_t chunk = first; chunk < last; ++chunk) visit(chunk);
  } else {
    const auto visit_all = [&] { device::parallel_for(first, last, visit); };
    arena != nullptr ? device::within(*arena, visit_all) : device::isolated(visit_all);
  }
}

/// Visits the parts of [offset, offset + size_bytes) that lie in one chunk, with the lock dropped.
/// Returns the failure, if any, with the lock held again.
template <class Visit>
std::exception_ptr visit_chunks(Memory::Lock& lock, const device::EventSet& after,
                                std::size_t offset, std::size_t size_bytes, std::size_t chunk_bytes,
                                Visit visit) {
  lock.unlock();
  std::exception_ptr error = device::failure_in([&] {
    after.synchronize();
    share_chunks(nullptr, offset / chunk_bytes, device::ceil_div(offset + size_bytes, chunk_bytes),
                 size_bytes, [&](std::size_t chunk) {
                   const std::size_t begin = std::max(offset, chunk * chunk_bytes);
                   visit(begin, std::min(offset + size_bytes, (chunk + 1) * chunk_bytes) - begin);
                 });
  });
  lock.lock();
  return error;
}

/// A block that the host is filling.
struct Upload {
  Memory::Filling filling;
  TierId tier;
  device::Stream* stream;  ///< Null if the range is the host's.
  device::Reservation range;
  device::Event ready{};
};

}  // namespace

void Memory::read(Lock& lock, Block& block, std::size_t offset, std::size_t size_bytes,
                  const Reader& reader) {
  Copy* source = nearest_copy(block);
  if (Copy* on_host = block.copy_in(host()); on_host != nullptr && on_host->ready.seen()) {
    source = on_host;
  }
  std::exception_ptr error;
  if (source != nullptr) {
    const TierId tier = source->tier;
    const std::byte* data = source->range.data;
    device::EventSet ready;
    ready.add(source->ready);
    begin_activity();
    ++source->leases;
    error = visit_chunks(lock, ready, offset, size_bytes, link_chunk_bytes,
                         [&](std::size_t at, std::size_t count) {
                           if (tier == host()) return reader(at, {data + at, count});
                           staging_of(tier).download(devices_[tier]->download_stream(),
                                                     timer(tiers_[tier].traffic.out), data + at,
                                                     count, [&](auto bytes) { reader(at, bytes); });
                         });
    --block.copy_in(tier)->leases;
    if (tier != host()) tiers_[tier].traffic.out.bytes += size_bytes;
  } else if (const auto far = block.far) {
    // Not through the staging buffers: the other rank may need one of its own to answer, and two
    // ranks that had lent all theirs to such calls would wait for each other.
    begin_activity();
    ++block.wanted;
    error = visit_chunks(lock, {}, offset, size_bytes, store_chunk_bytes,
                         [&](std::size_t at, std::size_t count) {
                           std::vector<std::byte> bytes(count);
                           far_->read(*far, at, bytes);
                           reader(at, bytes);
                         });
    --block.wanted;
  } else {
    const SpillFile::Record record = block.on_disk.value();  // NOLINT(*-optional-access)
    begin_activity();
    ++block.wanted;
    error = visit_chunks(
        lock, {}, offset, size_bytes, store_chunk_bytes, [&](std::size_t at, std::size_t count) {
          const std::size_t start =
              at / store_chunk_bytes * store_chunk_bytes;  // A checksum covers it whole.
          staging_of(0).borrow(std::min(store_chunk_bytes, block.size_bytes - start),
                               [&](auto bytes) {
                                 file_.read(record, at / store_chunk_bytes, bytes);
                                 reader(at, bytes.subspan(at - start, count));
                               });
        });
    --block.wanted;
    disk_traffic_.out.bytes += size_bytes;
  }
  end_activity();
  if (error) std::rethrow_exception(error);
}

void Memory::write(Lock& lock, std::span<const Filling> fillings, TierId tier,
                   device::Reservation range) {
  std::exception_ptr error;
  const auto attempt = [&](const auto& action) {
    const std::exception_ptr failure = device::failure_in(action);
    if (!error) error = failure;
  };
  std::vector<Upload> uploads;
  std::size_t longest_bytes = 0;
  std::size_t total_bytes = 0;
  const auto add = [&](const Filling& filling, TierId to, device::Reservation its_range) {
    uploads.push_back({filling, to, to == host() ? nullptr : &devices_[to]->upload_stream(),
                       std::move(its_range)});
    longest_bytes = std::max(longest_bytes, filling.block->size_bytes);
    total_bytes += filling.block->size_bytes;
  };
  add(fillings.front(), tier, std::move(range));
  attempt([&] {
    for (const Filling& other : fillings.subspan(1)) {
      if (other.block->state != Block::State::planned) continue;
      const TierId home = to_index(other.block->home);
      device::Reservation found;
      if (take_free(home, other.block->size_bytes, found) == Room::ready)
        add(other, home, std::move(found));
    }
  });
  begin_activity();
  lock.unlock();

  // Neighbouring chunks are of different blocks, so even one thread keeps several links busy.
  const auto fill_chunk = [&](std::size_t chunk) {
    const Upload& upload = uploads[chunk % uploads.size()];
    const auto& [block, writer] = upload.filling;
    const std::size_t at = chunk / uploads.size() * link_chunk_bytes;
    if (at >= block->size_bytes) return;
    const std::span to(upload.range.data + at, std::min(link_chunk_bytes, block->size_bytes - at));
    if (upload.stream == nullptr) return (*writer)(at, to);
    staging_of(upload.tier)
        .upload(*upload.stream, timer(tiers_[upload.tier].traffic.in), to.data(), to.size(),
                [&](auto bytes) { (*upload.filling.writer)(at, bytes); });
  };
  attempt([&] {
    if (error) return;
    for (const Upload& upload : uploads) {
      upload.stream != nullptr ? upload.stream->wait(upload.range.users)
                               : upload.range.users.synchronize();
    }
    share_chunks(&upload_threads_, 0,
                 uploads.size() * device::ceil_div(longest_bytes, link_chunk_bytes), total_bytes,
                 fill_chunk);
  });
  for (Upload& upload : uploads) {
    if (upload.stream != nullptr) attempt([&] { upload.ready = upload.stream->record(); });
  }

  lock.lock();
  end_activity();
  for (Upload& upload : uploads) {
    Block& block = *upload.filling.block;
    attach(block, upload.tier, std::move(upload.range), upload.ready);
    if (error) continue;
    block.state = Block::State::issued;
    note_use(block);
    if (upload.stream != nullptr) tiers_[upload.tier].traffic.in.bytes += block.size_bytes;
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace spillway::scheduler
