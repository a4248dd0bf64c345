#include "device/ranks/link.hpp"

namespace spillway::device {
namespace {

[[noreturn]] void refuse() {
  throw ArgumentError{
      "transport (SPILLWAY_TRANSPORT) is nccl, but this build of Spillway has no NCCL"};
}

}  // namespace

bool has_nccl() { return false; }
std::unique_ptr<Link> make_nccl_link(Communicator& /*ranks*/, ContextPool& /*pool*/) { refuse(); }
std::unique_ptr<PeerCopier> make_nccl_copier(ContextPool& /*pool*/) { refuse(); }

}  // namespace spillway::device
