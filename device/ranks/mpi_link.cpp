// What one rank has for another is a single stream of bytes, cut into slices, so small blocks share
// a message and large ones take many. While a slice is on the network, the next is leaving its
// device and the last is entering its own.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "device/buffer.hpp"
#include "device/ranks/link.hpp"

namespace spillway::device {
namespace {

constexpr std::size_t slice_bytes = 8 * mib;

/// Walks through the bytes of some transfers.
template <class End>
class Cursor {
 public:
  Cursor(std::span<End> all, int peer) {
    for (End& crossing : all) {
      if (crossing.peer == peer) crossings_.push_back(&crossing);
    }
  }

  /// Calls `visit(crossing, its offset, the slice's offset, size)` over the next slice, and returns
  /// its size, which is 0 at the end.
  template <class Visit>
  std::size_t next_slice(Visit visit) {
    std::size_t filled = 0;
    while (next_ < crossings_.size() && filled < slice_bytes) {
      End& crossing = *crossings_[next_];
      const std::size_t count = std::min(crossing.size_bytes - offset_, slice_bytes - filled);
      visit(crossing, offset_, filled, count);
      filled += count;
      offset_ += count;
      if (offset_ == crossing.size_bytes) {
        ++next_;
        offset_ = 0;
      }
    }
    return filled;
  }

 private:
  std::vector<End*> crossings_;
  std::size_t next_ = 0;
  std::size_t offset_ = 0;
};

/// A slice's buffer. One more byte says whether the sender's device delivered it.
struct Slot {
  Storage storage;
  std::vector<Stream*> streams;
  EventSet done;

  void copy(Stream& stream, void* to, const void* from, std::size_t size_bytes) {
    stream.copy(to, from, size_bytes);
    if (std::ranges::count(streams, &stream) == 0) streams.push_back(&stream);
  }
  void record() {
    for (Stream* stream : std::exchange(streams, {})) done.add(stream->record());
  }
};

class MpiLink final : public Link {
 public:
  MpiLink(Communicator& ranks, MemorySource& host_memory) : ranks_(&ranks) {
    for (auto* slots : {&outgoing_, &incoming_}) {
      for (Slot& slot : *slots) slot.storage = Storage(host_memory, slice_bytes + 1);
    }
  }

  void exchange(std::span<const Crossing> sends, std::span<Crossing> receives) override {
    error_ = nullptr;
    const int size = ranks_->size();
    const int rank = ranks_->rank();
    std::set<int> shifts;
    for (const Crossing& send : sends) shifts.insert((send.peer + size - rank) % size);
    for (const Crossing& receive : receives) shifts.insert((rank + size - receive.peer) % size);
    for (const int shift : shifts) {
      shift_by(sends, (rank + shift) % size, receives, (rank + size - shift) % size);
    }
    for (Slot& slot : incoming_) attempt([&] { slot.done.synchronize(); });
    for (Crossing& crossing : receives) {
      if (error_) crossing.error = error_;
    }
  }

  void share(const Collective& collective) override { share_through_host(*ranks_, collective); }

 private:
  /// A rank whose device has failed must still send and receive, or the others would wait.
  template <class Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (const Error&) {
      if (!error_) error_ = std::current_exception();
    }
  }

  std::size_t download(Cursor<const Crossing>& cursor, Slot& slot) {
    const std::size_t size_bytes = cursor.next_slice(
        [&](const Crossing& crossing, std::size_t from, std::size_t to, std::size_t count) {
          attempt([&] {
            slot.copy(crossing.device->download_stream(), slot.storage.data() + to,
                      crossing.data + from, count);
          });
        });
    attempt([&] { slot.record(); });
    return size_bytes;
  }

  void upload(Cursor<Crossing>& cursor, Slot& slot, bool delivered) {
    cursor.next_slice([&](Crossing& crossing, std::size_t to, std::size_t from, std::size_t count) {
      if (!delivered) {
        crossing.error = std::make_exception_ptr(RemoteError{
            fmt::format("rank {} failed: its device could not send a block", crossing.peer)});
      }
      attempt([&] {
        slot.copy(crossing.device->upload_stream(), crossing.data + to, slot.storage.data() + from,
                  count);
      });
    });
    attempt([&] { slot.record(); });
  }

  void shift_by(std::span<const Crossing> sends, int to, std::span<Crossing> receives, int from) {
    Cursor sent(sends, to);
    Cursor received(receives, from);
    Cursor expected = received;
    std::size_t out_bytes = download(sent, outgoing_[0]);
    for (std::size_t turn = 0;; ++turn) {
      const std::size_t in_bytes = expected.next_slice([](auto&&...) {});
      if (out_bytes == 0 && in_bytes == 0) return;
      Slot& out = outgoing_.at(turn % 2);
      Slot& in = incoming_.at(turn % 2);
      const std::size_t next_bytes = download(sent, outgoing_.at(1 - turn % 2));
      attempt([&] {
        out.done.synchronize();
        in.done.synchronize();
      });
      out.storage.data()[out_bytes] = static_cast<std::byte>(!error_);
      const auto parcel = [](int rank, const Slot& slot, std::size_t size_bytes) {
        return std::array{Parcel{rank, slot.storage.data(), size_bytes == 0 ? 0 : size_bytes + 1}};
      };
      ranks_->exchange(parcel(to, out, out_bytes), parcel(from, in, in_bytes));
      upload(received, in, in.storage.data()[in_bytes] != std::byte{0});
      out_bytes = next_bytes;
    }
  }

  Communicator* ranks_;
  std::array<Slot, 2> outgoing_, incoming_;
  std::exception_ptr error_;
};

}  // namespace

std::unique_ptr<Link> make_mpi_link(Communicator& ranks, MemorySource& host_memory) {
  return std::make_unique<MpiLink>(ranks, host_memory);
}

}  // namespace spillway::device
