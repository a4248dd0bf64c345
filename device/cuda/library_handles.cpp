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

// Setting a cuBLAS handle's stream also makes it forget its workspace.
void configure(cublasHandle_t handle, cudaStream_t stream) {
  SPILLWAY_CHECK(cublasSetStream, handle, stream);
  SPILLWAY_CHECK(cublasSetPointerMode, handle, CUBLAS_POINTER_MODE_HOST);
  SPILLWAY_CHECK(cublasSetMathMode, handle, CUBLAS_DEFAULT_MATH);
  SPILLWAY_CHECK(cublasSetAtomicsMode, handle, CUBLAS_ATOMICS_NOT_ALLOWED);
}

void configure(cusparseHandle_t handle, cudaStream_t stream) {
  check_sparse(cusparseSetStream(handle, stream), "cusparseSetStream");
  check_sparse(cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_HOST),
               "cusparseSetPointerMode");
}

void configure(cusolverDnHandle_t handle, cudaStream_t stream) {
  SPILLWAY_CHECK(cusolverDnSetStream, handle, stream);
  SPILLWAY_CHECK(cusolverDnSetDeterministicMode, handle, CUSOLVER_DETERMINISTIC_RESULTS);
}

#if SPILLWAY_HAS_CUDNN
void configure(cudnnHandle_t handle, cudaStream_t stream) {
  check_dnn(cudnnSetStream(handle, stream), "cudnnSetStream");
}
#endif

/// A handle is kept only once it is fully set up, so that a failure can be retried.
template <class Owned, class Create>
typename Owned::pointer make_once(Owned& owner, cudaStream_t stream, Create create) {
  if (!owner) {
    typename Owned::pointer handle = nullptr;
    create(&handle);
    Owned made(handle);
    configure(handle, stream);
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

void LibraryHandles::restore() {
  const auto again = [this](const auto& owner) {
    if (owner) configure(owner.get(), stream_);
  };
  again(owners_->blas);
  again(owners_->sparse);
  again(owners_->solver);
#if SPILLWAY_HAS_CUDNN
  again(owners_->dnn);
#endif
}

cublasContext* LibraryHandles::blas() {
  return make_once(owners_->blas, stream_,
                   [](cublasHandle_t* handle) { SPILLWAY_CHECK(cublasCreate, handle); });
}

cusparseContext* LibraryHandles::sparse() {
  return make_once(owners_->sparse, stream_, [](cusparseHandle_t* handle) {
    check_sparse(cusparseCreate(handle), "cusparseCreate");
  });
}

cusolverDnContext* LibraryHandles::solver() {
  return make_once(owners_->solver, stream_,
                   [](cusolverDnHandle_t* handle) { SPILLWAY_CHECK(cusolverDnCreate, handle); });
}

cudnnContext* LibraryHandles::dnn() {
#if SPILLWAY_HAS_CUDNN
  return make_once(owners_->dnn, stream_,
                   [](cudnnHandle_t* handle) { check_dnn(cudnnCreate(handle), "cudnnCreate"); });
#else
  throw_device_error("cudnnCreate", "this build of Spillway has no cuDNN");
#endif
}

}  // namespace spillway::device
