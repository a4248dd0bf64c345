#include "device/cuda/library_handles.hpp"

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <cusparse.h>
#if SPILLWAY_HAS_CUDNN
#include <cudnn.h>
#endif

#include <utility>

#include "device/cuda/owner.hpp"

namespace spillway::device {
namespace {

void check_sparse(cusparseStatus_t status, std::string_view call) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw_device_error(call, cusparseGetErrorString(status));
}

#if SPILLWAY_HAS_CUDNN
void check_dnn(cudnnStatus_t status, std::string_view call) {
  if (status != CUDNN_STATUS_SUCCESS) throw_device_error(call, cudnnGetErrorString(status));
}
#endif

/// A handle is kept only once it is fully set up, so that a failure can be retried.
template <class Owned, class Create, class Configure>
typename Owned::pointer make_once(Owned& owner, Create create, Configure configure) {
  if (!owner) {
    typename Owned::pointer handle = nullptr;
    create(&handle);
    Owned made(handle);
    configure(handle);
    owner = std::move(made);
  }
  return owner.get();
}

}  // namespace

struct LibraryHandles::Owners {
  Owner<cublasHandle_t, cublasDestroy> blas;
  Owner<cusparseHandle_t, cusparseDestroy> sparse;
  Owner<cusolverDnHandle_t, cusolverDnDestroy> solver;
#if SPILLWAY_HAS_CUDNN
  Owner<cudnnHandle_t, cudnnDestroy> dnn;
#endif
};

LibraryHandles::LibraryHandles(cudaStream_t stream)
    : stream_(stream), owners_(std::make_unique<Owners>()) {}

LibraryHandles::~LibraryHandles() = default;

cublasContext* LibraryHandles::blas() {
  return make_once(
      owners_->blas, [](cublasHandle_t* handle) { SPILLWAY_CHECK(cublasCreate, handle); },
      [this](cublasHandle_t handle) {
        SPILLWAY_CHECK(cublasSetStream, handle, stream_);
        SPILLWAY_CHECK(cublasSetMathMode, handle, CUBLAS_DEFAULT_MATH);
        SPILLWAY_CHECK(cublasSetAtomicsMode, handle, CUBLAS_ATOMICS_NOT_ALLOWED);
      });
}

cusparseContext* LibraryHandles::sparse() {
  return make_once(
      owners_->sparse,
      [](cusparseHandle_t* handle) { check_sparse(cusparseCreate(handle), "cusparseCreate"); },
      [this](cusparseHandle_t handle) {
        check_sparse(cusparseSetStream(handle, stream_), "cusparseSetStream");
      });
}

cusolverDnContext* LibraryHandles::solver() {
  return make_once(
      owners_->solver, [](cusolverDnHandle_t* handle) { SPILLWAY_CHECK(cusolverDnCreate, handle); },
      [this](cusolverDnHandle_t handle) {
        SPILLWAY_CHECK(cusolverDnSetStream, handle, stream_);
        SPILLWAY_CHECK(cusolverDnSetDeterministicMode, handle, CUSOLVER_DETERMINISTIC_RESULTS);
      });
}

cudnnContext* LibraryHandles::dnn() {
#if SPILLWAY_HAS_CUDNN
  return make_once(
      owners_->dnn, [](cudnnHandle_t* handle) { check_dnn(cudnnCreate(handle), "cudnnCreate"); },
      [this](cudnnHandle_t handle) {
        check_dnn(cudnnSetStream(handle, stream_), "cudnnSetStream");
      });
#else
  throw_device_error("cudnnCreate", "this build of Spillway has no cuDNN");
#endif
}

}  // namespace spillway::device
