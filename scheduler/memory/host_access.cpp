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

/// Visits the parts of [offset, offset + size_bytes) that lie in one chunk, with the lock dropped.
/// It runs in `arena`, else in the caller's. Returns the failure, if any, with the lock held again.
template <class Visit>
std::exception_ptr visit_chunks(Memory::Lock& lock, tbb::task_arena* arena,
                                const device::EventSet& after, std::size_t offset,
                                std::size_t size_bytes, std::size_t chunk_bytes, Visit visit) {
  const std::size_t first = offset / chunk_bytes;
  const std::size_t last = device::ceil_div(offset + size_bytes, chunk_bytes);
  const auto visit_chunk = [&](std::size_t chunk) {
    const std::size_t begin = std::max(offset, chunk * chunk_bytes);
    visit(begin, std::min(offset + size_bytes, (chunk + 1) * chunk_bytes) - begin);
  };
  lock.unlock();
  std::exception_ptr error = device::failure_in([&] {
    after.synchronize();
    // Waking other threads takes as long as a few chunks do.
    if (last - first == 1 || size_bytes <= 4 * device::mib) {
      for (std::size_t chunk = first; chunk < last; ++chunk) visit_chunk(chunk);
    } else {
      const auto visit_all = [&] { device::parallel_for(first, last, visit_chunk); };
      arena != nullptr ? device::within(*arena, visit_all) : device::isolated(visit_all);
    }
  });
  lock.lock();
  return error;
}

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
    error = visit_chunks(lock, nullptr, ready, offset, size_bytes, link_chunk_bytes,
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
    error = visit_chunks(lock, nullptr, {}, offset, size_bytes, store_chunk_bytes,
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
    error =
        visit_chunks(lock, nullptr, {}, offset, size_bytes, store_chunk_bytes,
                     [&](std::size_t at, std::size_t count) {
                       const std::size_t start = at / store_chunk_bytes *
                                                 store_chunk_bytes;  // A checksum covers it whole.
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

void Memory::write(Lock& lock, Block& block, TierId tier, device::Reservation range,
                   const Writer& writer) {
  device::Stream* stream = tier == host() ? nullptr : &devices_[tier]->upload_stream();
  if (stream != nullptr) stream->wait(range.users);
  const device::EventSet after = stream == nullptr ? range.users : device::EventSet{};
  begin_activity();
  const std::exception_ptr error = visit_chunks(
      lock, &upload_threads_, after, 0, block.size_bytes, link_chunk_bytes,
      [&](std::size_t at, std::size_t count) {
        if (stream == nullptr) return writer(at, {range.data + at, count});
        staging_of(tier).upload(*stream, timer(tiers_[tier].traffic.in), range.data + at, count,
                                [&](auto bytes) { writer(at, bytes); });
      });
  end_activity();
  attach(block, tier, std::move(range), stream == nullptr ? device::Event{} : stream->record());
  if (error) std::rethrow_exception(error);
  block.state = Block::State::issued;
  note_use(block);
  if (stream != nullptr) tiers_[tier].traffic.in.bytes += block.size_bytes;
}

}  // namespace spillway::scheduler
