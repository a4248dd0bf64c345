#include "device/ranks/mpi_calls.hpp"

#include <pthread.h>

#include <optional>

#include "device/ranks/backoff.hpp"

namespace spillway::device {
namespace {

/// A request has this tag and names a line, whose two directions have the tags 2n and 2n + 1.
constexpr int request_tag = 0;

struct Arrival {
  int from;
  Message message;
};

std::optional<Arrival> try_receive(MPI_Comm comm, int from, int tag) {
  int found = 0;
  MPI_Message handle = MPI_MESSAGE_NULL;
  MPI_Status status;
  MPI_Improbe(from, tag, comm, &found, &handle, &status);
  if (found == 0) return std::nullopt;
  int size_bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &size_bytes);
  Arrival arrival{status.MPI_SOURCE, Message(size_bytes)};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Imrecv(arrival.message.data(), size_bytes, MPI_BYTE, &handle, &request);
  await(request);
  return arrival;
}

}  // namespace

class MpiCalls::Line final : public Conversation {
 public:
  Line(MpiCalls& calls, int peer, int number, bool calling)
      : calls_(&calls), peer_(peer), number_(number), calling_(calling) {}
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  ~Line() override {
    const std::lock_guard lock(calls_->mutex_);
    if (calling_) {
      calls_->open_lines_.erase(number_);
    } else {
      --calls_->answers_;
    }
    calls_->ended_.notify_all();
  }

  void send(std::span<const std::byte> bytes) override { send_as(tag(calling_), bytes); }

  void send_as(int tag, std::span<const std::byte> bytes) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer_, tag,
              calls_->comm_.get(), &request);
    await(request, peer_, wait_);
  }

  Message receive() override {
    for (const Backoff backoff;; backoff.pause()) {
      auto arrival = try_receive(calls_->comm_.get(), peer_, tag(!calling_));
      if (arrival) return std::move(arrival->message);
      wait_.report_if_due(peer_);
    }
  }

  void receive_into(std::span<std::byte> bytes) override {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer_, tag(!calling_),
              calls_->comm_.get(), &request);
    await(request, peer_, wait_);
  }

 private:
  [[nodiscard]] int tag(bool from_caller) const { return 2 * number_ + (from_caller ? 0 : 1); }

  MpiCalls* calls_;
  int peer_, number_;
  bool calling_;
  LongWait wait_{calls_->rank_, "while serving a parfor or a loan of memory"};
};

void MpiCalls::serve(Communicator::Handler handler) {
  thread_ = std::jthread([this, handler = std::move(handler)](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "spillway-mpi");
    for (Backoff backoff; !stop.stop_requested();) {
      auto arrival = try_receive(comm_.get(), MPI_ANY_SOURCE, request_tag);
      if (!arrival) {
        backoff.pause();
        continue;
      }
      const int number = Unpacker(std::span(arrival->message).last(sizeof(int))).get<int>();
      arrival->message.resize(arrival->message.size() - sizeof(int));
      {
        const std::lock_guard lock(mutex_);
        ++answers_;
      }
      handler(arrival->message, std::make_shared<Line>(*this, arrival->from, number, false));
      backoff = {};
    }
  });
}

std::unique_ptr<Conversation> MpiCalls::call(int rank, const Message& request) {
  // The lowest free number: there are no more lines than threads, so tags stay within any limit.
  int number = 1;
  {
    const std::lock_guard lock(mutex_);
    if (closing_) throw RemoteError{"the other ranks can no longer be reached"};
    while (!open_lines_.insert(number).second) ++number;
  }
  auto line = std::make_unique<Line>(*this, rank, number, true);
  line->send_as(request_tag, Packer().append(request).put(number).take());
  return line;
}

void MpiCalls::close() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  ended_.wait(lock, [&] { return open_lines_.empty(); });
  lock.unlock();
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(comm_.get(), &barrier);
  await(barrier);
  thread_ = {};
  lock.lock();
  ended_.wait(lock, [&] { return answers_ == 0; });
  comm_.release();
}

}  // namespace spillway::device
