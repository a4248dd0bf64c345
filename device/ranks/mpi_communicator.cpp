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

/// What every rank sends in a first collective: its message's size, and the message if it fits.
/// Only those that do not take a second.
std::size_t head_bytes(int ranks) {
  return std::clamp<std::size_t>(32 * kib / ranks / 128 * 128, 128, 3 * kib);
}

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

Messages MpiCommunicator::all_gather(std::span<const std::byte> mine, std::string_view where) {
  const std::size_t stride = head_bytes(size_);
  const std::size_t room_bytes = stride - sizeof(std::size_t);
  Packer packer;
  packer.put(mine.size()).append(mine.size() <= room_bytes ? mine : mine.first(0));
  Message head = packer.take();
  head.resize(stride);
  Messages messages;
  messages.resize(size_);
  std::byte* heads = messages.add_buffer(stride * size_);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgather(head.data(), static_cast<int>(stride), MPI_BYTE, heads, static_cast<int>(stride),
                 MPI_BYTE, comm_.get(), &request);
  attendance_.await(request, where);

  std::vector<int> counts(size_);
  std::vector<int> offsets(size_);
  std::size_t total_bytes = 0;
  for (int rank = 0; rank < size_; ++rank) {
    Unpacker its({heads + rank * stride, stride});
    const auto size_bytes = its.get<std::size_t>();
    if (size_bytes <= room_bytes) {
      messages[rank] = its.next(size_bytes);
      continue;
    }
    offsets[rank] = static_cast<int>(total_bytes);
    counts[rank] = static_cast<int>(size_bytes);
    total_bytes += size_bytes;
  }
  if (total_bytes == 0) return messages;
  if (total_bytes > std::numeric_limits<int>::max()) {
    throw ArgumentError{
        fmt::format("the ranks have {} of results for each other; the limit is 2 GiB",
                    format_bytes(total_bytes))};
  }
  std::byte* longer = messages.add_buffer(total_bytes);
  MPI_Iallgatherv(mine.data(), counts[rank_], MPI_BYTE, longer, counts.data(), offsets.data(),
                  MPI_BYTE, comm_.get(), &request);
  attendance_.await(request, where);
  for (int rank = 0; rank < size_; ++rank) {
    if (counts[rank] > 0) messages[rank] = Messages::Bytes(longer + offsets[rank], counts[rank]);
  }
  return messages;
}

void MpiCommunicator::share(std::span<std::byte> bytes, std::optional<int> root) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (root) {
    MPI_Ibcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, *root, comm_.get(),
               &request);
  } else {
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, bytes.data(), static_cast<int>(bytes.size() / size_),
                   MPI_BYTE, comm_.get(), &request);
  }
  attendance_.await(request, "while sharing a value");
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
