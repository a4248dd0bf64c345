#include "device/ranks/link.hpp"

#include <fmt/format.h>

#include "device/failure.hpp"

namespace spillway::device {

namespace {

/// The memory is idle, so a CPU's needs no stream, whose thread would first have to wake.
void copy_now(Stream& stream, std::byte* to, const std::byte* from, std::size_t size_bytes) {
  if (stream.context().properties().kind == DeviceKind::cpu) {
    std::copy_n(from, size_bytes, to);
    return;
  }
  stream.copy(to, from, size_bytes);
  stream.synchronize();
}

}  // namespace

void download(const Crossing& from, std::byte* to) {
  if (from.size_bytes > 0) copy_now(from.device->download_stream(), to, from.data, from.size_bytes);
}

void upload(const std::byte* from, const Crossing& to) {
  if (to.size_bytes > 0) copy_now(to.device->upload_stream(), to.data, from, to.size_bytes);
}

// A rank whose device has failed must still take part. One more byte a share says whether it has.
void share_through_host(Communicator& ranks, const Collective& collective) {
  const std::size_t shares = collective.root ? 1 : ranks.size();
  const std::size_t share_bytes = collective.size_bytes / shares;
  Message bytes(collective.size_bytes + shares);
  std::byte* own = bytes.data() + (collective.root ? 0 : ranks.rank()) * (share_bytes + 1);
  const std::exception_ptr error = failure_in([&] { download(collective.from, own); });
  own[share_bytes] = static_cast<std::byte>(error != nullptr);
  ranks.share(bytes, collective.root);
  if (error) std::rethrow_exception(error);
  for (std::size_t i = 0; i < shares; ++i) {
    const std::byte* share = bytes.data() + i * (share_bytes + 1);
    if (share[share_bytes] != std::byte{0}) {
      throw RemoteError{fmt::format("rank {} failed: its device could not send a block",
                                    collective.root.value_or(i))};
    }
    if (i > 0) std::copy_n(share, share_bytes, bytes.data() + i * share_bytes);
  }
  upload(bytes.data(), collective.to);
}

}  // namespace spillway::device
