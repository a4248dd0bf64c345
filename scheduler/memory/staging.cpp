#include "scheduler/memory/staging.hpp"

#include <algorithm>
#include <utility>

#include "device/heap_reserve.hpp"

namespace spillway::scheduler {

/// A thread holds one at a time, so waiting for one cannot deadlock.
class Staging::Loan {
 public:
  explicit Loan(Staging& staging) : staging_(&staging) {
    std::unique_lock lock(staging.mutex_);
    std::deque<Buffer>& free = staging.free_;
    staging.returned_.wait(lock, [&] { return !free.empty() || staging.unmade_ > 0; });
    // A thread keeps to two buffers, one filling while the other is sent, so that they stay in its
    // core's cache. That is worth half as much speed again.
    const std::thread::id me = std::this_thread::get_id();
    auto choice = std::ranges::find(free, me, &Buffer::user);
    const bool has_enough =
        choice != free.end() &&
        (choice->idle.seen() || std::ranges::count(free, me, &Buffer::user) > 1);
    if (!has_enough && staging.unmade_ > 0) {
      --staging.unmade_;
      lock.unlock();  // Pinning is slow.
      try {
        buffer_.storage = device::Storage(*staging.source_, buffer_bytes);
      } catch (const std::exception&) {
        lock.lock();
        ++staging.unmade_;
        staging.returned_.notify_one();
        throw;
      }
    } else {
      if (!has_enough) choice = free.begin();
      buffer_ = std::move(*choice);
      free.erase(choice);
    }
    buffer_.user = me;
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    const device::HeapReserve::Access reserve;
    const std::lock_guard lock(staging_->mutex_);
    staging_->free_.push_back(std::move(buffer_));
    staging_->returned_.notify_one();
  }

  /// Waits for the last copy that used the buffer.
  [[nodiscard]] std::span<std::byte> bytes(std::size_t size_bytes) const {
    buffer_.idle.synchronize();
    return {buffer_.storage.data(), size_bytes};
  }

  void copy(std::string_view name, device::Stream& stream, device::Nanoseconds* time, std::byte* to,
            const std::byte* from, std::size_t size_bytes) {
    stream.timed({name, size_bytes}, time, [&] { stream.copy(to, from, size_bytes); });
    buffer_.idle = stream.record();
  }

 private:
  Staging* staging_;
  Buffer buffer_;
};

void Staging::upload(device::Stream& stream, device::Nanoseconds* time, std::byte* to,
                     std::size_t size_bytes, const Fill& fill) {
  Loan loan(*this);
  const std::span<std::byte> bytes = loan.bytes(size_bytes);
  fill(bytes);
  loan.copy("upload", stream, time, to, bytes.data(), size_bytes);
}

void Staging::download(device::Stream& stream, device::Nanoseconds* time, const std::byte* from,
                       std::size_t size_bytes, const Drain& drain) {
  Loan loan(*this);
  loan.copy("download", stream, time, loan.bytes(size_bytes).data(), from, size_bytes);
  drain(loan.bytes(size_bytes));
}

void Staging::borrow(std::size_t size_bytes, const Fill& use) {
  const Loan loan(*this);
  use(loan.bytes(size_bytes));
}

}  // namespace spillway::scheduler
