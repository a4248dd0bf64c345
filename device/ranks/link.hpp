// How bytes on one rank's devices reach another's. A build without NCCL defines all of this too.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>

#include "device/context_pool.hpp"
#include "device/ranks/communicator.hpp"

namespace spillway::device {

/// One end of a transfer. The memory is idle, and ready to be read or written.
struct Crossing {
  DeviceContext* device = nullptr;
  std::byte* data = nullptr;
  std::size_t size_bytes = 0;
  int peer = 0;
  DeviceId peer_device{};
  std::exception_ptr error{};  ///< Set on a receive whose bytes did not arrive.
};

/// Bytes that all ranks are to have: one rank's, or an equal share from each. The memory is idle.
struct Collective {
  Crossing from;  ///< This rank's bytes, if it has any. They may be fewer than a share.
  Crossing to;    ///< Room for all. A root has none.
  std::size_t size_bytes = 0;  ///< Of all.
  std::optional<int> root{};
};

class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// Collective, and first. It takes the device memory that the link needs for itself.
  virtual void connect() {}

  /// All ranks call it together, and the transfers between two of them are matched in order.
  /// Returns when this rank's are complete.
  virtual void exchange(std::span<const Crossing> sends, std::span<Crossing> receives) = 0;
  /// All ranks call it together. @throws if this rank's result has not arrived.
  virtual void share(const Collective& collective) = 0;
};

/// `Link::share` by the communicator's own all-gather or broadcast.
void share_through_host(Communicator& ranks, const Collective& collective);
/// Each waits until it is done.
void download(const Crossing& from, std::byte* to);
void upload(const std::byte* from, const Crossing& to);

/// Through pinned host buffers and MPI.
std::unique_ptr<Link> make_mpi_link(Communicator& ranks, MemorySource& host_memory);

/// Whether this build has NCCL. Without it the two factories throw `ArgumentError`.
bool has_nccl();

/// From GPU to GPU. No two ranks may share one.
std::unique_ptr<Link> make_nccl_link(Communicator& ranks, ContextPool& pool);

/// Copies between the devices of one process. Not thread-safe.
class PeerCopier {
 public:
  PeerCopier() = default;
  PeerCopier(const PeerCopier&) = delete;
  PeerCopier& operator=(const PeerCopier&) = delete;
  virtual ~PeerCopier() = default;

  /// Queues on `stream` a copy of bytes that `holder` has after `ready`.
  virtual void copy(Stream& stream, std::byte* to, DeviceContext& holder, const std::byte* from,
                    Event ready, std::size_t size_bytes) = 0;
};

/// It takes the device memory that it needs at once. The pool must be idle when it dies.
std::unique_ptr<PeerCopier> make_nccl_copier(ContextPool& pool);

}  // namespace spillway::device
