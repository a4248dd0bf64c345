// Stands in for cuda/guest.cpp in a build without CUDA.
#include <spillway/errors.hpp>

#include "device/guest.hpp"

namespace spillway::device {
namespace {

[[noreturn]] void refuse() { throw DeviceError{"this build of Spillway has no CUDA"}; }

}  // namespace

std::shared_ptr<void> host_guest(Stream& /*stream*/) { return nullptr; }
void check_guest_launches(Stream& /*stream*/) {}
bool can_reach(Stream& /*stream*/, const void* /*address*/) { return true; }

void make_wait(CUstream_st* /*other*/, Stream& /*stream*/) { refuse(); }
void wait_for_default_stream(Stream& /*stream*/) { refuse(); }

CUstream_st* native_stream(Stream& /*stream*/) { refuse(); }
cublasContext* blas_of(Stream& /*stream*/) { refuse(); }
cusparseContext* sparse_of(Stream& /*stream*/) { refuse(); }
cusolverDnContext* solver_of(Stream& /*stream*/) { refuse(); }
cudnnContext* dnn_of(Stream& /*stream*/) { refuse(); }

}  // namespace spillway::device
