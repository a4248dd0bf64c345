#include "device/ranks/mpi_communicator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>

#include "device/sizes.hpp"

namespace spillway::device {
namespace {

/// MPI counts in 32 bits.
constexpr std::size_t largest_message_bytes = gib;

/// The start of a message. Most fit in it whole, and take one collective instead of two.
struct Head {
  std::size_t size_bytes;
  std::array<std::byte, 120> start;

  [[nodiscard]] std::size_t here_bytes() const { return std::min(size_bytes, start.size()); }
};

/// Calls `post(data, count, type)` for each message that a parcel takes.
template <class Post>
void for_each_message(const Parcel& parcel, Post post) {
  for (std::size_t col = 0; col < parcel.row_bytes; col += largest_message_bytes) {
    const std::size_t width = std::min(largest_message_bytes, parcel.row_bytes - col);
    const std::size_t most_rows = largest_message_bytes / width;
    for (std::size_t row = 0; row < parcel.rows; row += most_rows) {
      const std::size_t height = std::min(most_rows, parcel.rows - row);
      std::byte* data = parcel.data + row * parcel.stride_bytes + col;
      if (height == 1 || parcel.stride_bytes == width) {
        post(data, static_cast<int>(height * width), MPI_BYTE);
        continue;
      }
      MPI_Datatype rows = MPI_DATATYPE_NULL;
      MPI_Type_create_hvector(static_cast<int>(height), static_cast<int>(width),
                              static_cast<MPI_Aint>(parcel.stride_bytes), MPI_BYTE, &rows);
      MPI_Type_commit(&rows);
      post(data, 1, rows);
      MPI_Type_free(&rows);
    }
  }
}

}  // namespace

MpiCommunicator::MpiCommunicator(MPI_Comm parent) : comm_(parent), calls_(parent) {
  MPI_Comm_rank(comm_.get(), &rank_);
  MPI_Comm_size(comm_.get(), &size_);
}

std::string MpiCommunicator::host_name() const {
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  MPI_Get_processor_name(name.data(), &length);
  return {name.data(), static_cast<std::size_t>(length)};
}

std::vector<Message> MpiCommunicator::all_gather(std::span<const std::byte> mine,
                                                 std::string_view where) {
  Head head{mine.size(), {}};
  std::ranges::copy(mine.first(head.here_bytes()), head.start.begin());
  std::vector<Head> heads(size_);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgather(&head, sizeof head, MPI_BYTE, heads.data(), sizeof head, MPI_BYTE, comm_.get(),
                 &request);
  attendance_.await(request, where);

  std::vector<int> counts;
  std::vector<int> offsets;
  std::size_t total_bytes = 0;
  for (const Head& its : heads) {
    offsets.push_back(static_cast<int>(total_bytes));
    counts.push_back(static_cast<int>(its.size_bytes - its.here_bytes()));
    total_bytes += its.size_bytes - its.here_bytes();
  }
  if (total_bytes > std::numeric_limits<int>::max()) {
    throw ArgumentError{
        fmt::format("the ranks have {} of results for each other; the limit is 2 GiB",
                    format_bytes(total_bytes))};
  }
  const auto tails =
      std::make_unique_for_overwrite<std::byte[]>(total_bytes);  // NOLINT(*-c-arrays)
  if (total_bytes > 0) {
    MPI_Iallgatherv(mine.data() + head.here_bytes(), counts[rank_], MPI_BYTE, tails.get(),
                    counts.data(), offsets.data(), MPI_BYTE, comm_.get(), &request);
    attendance_.await(request, where);
  }
  std::vector<Message> messages(size_);
  for (int i = 0; i < size_; ++i) {
    messages[i].reserve(heads[i].size_bytes);
    messages[i].assign(heads[i].start.data(), heads[i].start.data() + heads[i].here_bytes());
    const std::byte* tail = tails.get() + offsets[i];
    messages[i].insert(messages[i].end(), tail, tail + counts[i]);
  }
  return messages;
}

void MpiCommunicator::exchange(std::span<const Parcel> sends, std::span<const Parcel> receives) {
  struct Pending {
    int peer;
    MPI_Request request = MPI_REQUEST_NULL;
  };
  std::vector<Pending> pending;
  const auto request_for = [&](const Parcel& parcel) {
    return &pending.emplace_back(Pending{parcel.rank}).request;
  };
  for (const Parcel& parcel : receives) {
    for_each_message(parcel, [&](std::byte* data, int count, MPI_Datatype type) {
      MPI_Irecv(data, count, type, parcel.rank, 0, comm_.get(), request_for(parcel));
    });
  }
  for (const Parcel& parcel : sends) {
    for_each_message(parcel, [&](const std::byte* data, int count, MPI_Datatype type) {
      MPI_Isend(data, count, type, parcel.rank, 0, comm_.get(), request_for(parcel));
    });
  }
  LongWait wait(rank_, "while exchanging cells");
  for (const Pending& one : pending) await(one.request, one.peer, wait);
}

void MpiCommunicator::close() {
  calls_.close();
  attendance_.close();
  comm_.release();
}

void MpiCommunicator::abort_job(std::string_view reason) { device::abort_job(comm_.get(), reason); }

}  // namespace spillway::device
