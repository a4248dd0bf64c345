// The vendors' libraries have CUDA runtimes of their own, which the shim cannot reach, and which
// work in whatever context is current. So their arguments are checked on the way in.
#include <cublas_v2.h>
#include <cusolverDn.h>
#include <cusparse.h>
#if SPILLWAY_HAS_CUDNN
#include <cudnn.h>
#endif

#include <tuple>
#include <type_traits>
#include <utility>

#include "tests/shim/pretence.hpp"

namespace spillway::shim {
namespace {

template <class Result, class... Parameters>
std::tuple<Result, Parameters...> types_of(Result (*)(Parameters...));

/// 0 is the result.
template <class Function, std::size_t Place>
using TypeAt = std::tuple_element_t<Place, decltype(types_of(std::declval<Function*>()))>;

template <class Argument>
void check_argument(std::string_view call, Argument argument) {
  if constexpr (std::is_same_v<Argument, cudaStream_t>) {
    require_own_stream(call, argument);
  } else if constexpr (std::is_pointer_v<Argument>) {
    require_own_address(call, "the pointer", argument);
  }
}

template <class... Arguments>
void check_library_call(std::string_view call, const void* handle, Arguments... arguments) {
  require_own_handle(call, "the handle", handle);
  (check_argument(call, arguments), ...);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#define SHIM_EACH_1(each, f) each(f, 0)
#define SHIM_EACH_2(each, f) SHIM_EACH_1(each, f), each(f, 1)
#define SHIM_EACH_3(each, f) SHIM_EACH_2(each, f), each(f, 2)
#define SHIM_EACH_4(each, f) SHIM_EACH_3(each, f), each(f, 3)
#define SHIM_EACH_5(each, f) SHIM_EACH_4(each, f), each(f, 4)
#define SHIM_EACH_6(each, f) SHIM_EACH_5(each, f), each(f, 5)
#define SHIM_EACH_7(each, f) SHIM_EACH_6(each, f), each(f, 6)
#define SHIM_EACH_8(each, f) SHIM_EACH_7(each, f), each(f, 7)
#define SHIM_EACH_9(each, f) SHIM_EACH_8(each, f), each(f, 8)
#define SHIM_EACH_10(each, f) SHIM_EACH_9(each, f), each(f, 9)
#define SHIM_EACH_11(each, f) SHIM_EACH_10(each, f), each(f, 10)
#define SHIM_EACH_12(each, f) SHIM_EACH_11(each, f), each(f, 11)
#define SHIM_EACH_13(each, f) SHIM_EACH_12(each, f), each(f, 12)
#define SHIM_EACH_14(each, f) SHIM_EACH_13(each, f), each(f, 13)
#define SHIM_EACH_15(each, f) SHIM_EACH_14(each, f), each(f, 14)
#define SHIM_EACH_16(each, f) SHIM_EACH_15(each, f), each(f, 15)
#define SHIM_EACH_17(each, f) SHIM_EACH_16(each, f), each(f, 16)
#define SHIM_EACH_18(each, f) SHIM_EACH_17(each, f), each(f, 17)
#define SHIM_EACH_19(each, f) SHIM_EACH_18(each, f), each(f, 18)
#define SHIM_EACH_20(each, f) SHIM_EACH_19(each, f), each(f, 19)
#define SHIM_EACH_21(each, f) SHIM_EACH_20(each, f), each(f, 20)
#define SHIM_EACH_22(each, f) SHIM_EACH_21(each, f), each(f, 21)
#define SHIM_EACH_23(each, f) SHIM_EACH_22(each, f), each(f, 22)
#define SHIM_PARAMETER(f, i) TypeAt<decltype(::f), (i) + 1> argument##i
#define SHIM_ARGUMENT(f, i) argument##i

/// Defines a function that takes a handle first, and `count` parameters in all.
#define SHIM_CHECKED(f, count)                                              \
  static_assert(std::tuple_size_v<decltype(types_of(::f))> == (count) + 1); \
  TypeAt<decltype(::f), 0> f(SHIM_EACH_##count(SHIM_PARAMETER, f)) {        \
    check_library_call(__func__, SHIM_EACH_##count(SHIM_ARGUMENT, f));      \
    return SHIM_REAL(f)(SHIM_EACH_##count(SHIM_ARGUMENT, f));               \
  }

#define SHIM_HANDLE(create, destroy)                                              \
  TypeAt<decltype(::create), 0> create(TypeAt<decltype(::create), 1> handle) {    \
    const auto status = SHIM_REAL(create)(handle);                                \
    if (static_cast<int>(status) == 0) note_handle(*handle);                      \
    return status;                                                                \
  }                                                                               \
  TypeAt<decltype(::destroy), 0> destroy(TypeAt<decltype(::destroy), 1> handle) { \
    check_library_call(__func__, handle);                                         \
    forget_handle(handle);                                                        \
    return SHIM_REAL(destroy)(handle);                                            \
  }

extern "C" {

SHIM_HANDLE(cublasCreate, cublasDestroy)
SHIM_CHECKED(cublasSetStream, 2)
SHIM_CHECKED(cublasSetWorkspace, 3)
SHIM_CHECKED(cublasSetPointerMode, 2)
SHIM_CHECKED(cublasSetMathMode, 2)
SHIM_CHECKED(cublasSetAtomicsMode, 2)
SHIM_CHECKED(cublasSgemm, 14)
SHIM_CHECKED(cublasDgemm, 14)
SHIM_CHECKED(cublasSgemm_64, 14)
SHIM_CHECKED(cublasDgemm_64, 14)
SHIM_CHECKED(cublasGemmStridedBatchedEx_64, 23)
SHIM_CHECKED(cublasStrsm, 12)
SHIM_CHECKED(cublasDtrsm, 12)
SHIM_CHECKED(cublasSsyrk, 11)
SHIM_CHECKED(cublasDsyrk, 11)
SHIM_CHECKED(cublasStrsv, 9)
SHIM_CHECKED(cublasDtrsv, 9)
SHIM_CHECKED(cublasSgeam, 13)
SHIM_CHECKED(cublasDgeam, 13)

SHIM_HANDLE(cusparseCreate, cusparseDestroy)
SHIM_CHECKED(cusparseSetStream, 2)
SHIM_CHECKED(cusparseSetPointerMode, 2)

SHIM_HANDLE(cusolverDnCreate, cusolverDnDestroy)
SHIM_CHECKED(cusolverDnSetStream, 2)
SHIM_CHECKED(cusolverDnSetDeterministicMode, 2)
SHIM_CHECKED(cusolverDnSgeqrf, 9)
SHIM_CHECKED(cusolverDnDgeqrf, 9)
SHIM_CHECKED(cusolverDnSgeqrf_bufferSize, 6)
SHIM_CHECKED(cusolverDnDgeqrf_bufferSize, 6)
SHIM_CHECKED(cusolverDnSgesvd, 16)
SHIM_CHECKED(cusolverDnDgesvd, 16)
SHIM_CHECKED(cusolverDnSgesvd_bufferSize, 4)
SHIM_CHECKED(cusolverDnDgesvd_bufferSize, 4)
SHIM_CHECKED(cusolverDnSorgqr, 10)
SHIM_CHECKED(cusolverDnDorgqr, 10)
SHIM_CHECKED(cusolverDnSorgqr_bufferSize, 8)
SHIM_CHECKED(cusolverDnDorgqr_bufferSize, 8)
SHIM_CHECKED(cusolverDnSpotrf, 8)
SHIM_CHECKED(cusolverDnDpotrf, 8)
SHIM_CHECKED(cusolverDnSpotrf_bufferSize, 6)
SHIM_CHECKED(cusolverDnDpotrf_bufferSize, 6)
SHIM_CHECKED(cusolverDnSsyevd, 10)
SHIM_CHECKED(cusolverDnDsyevd, 10)
SHIM_CHECKED(cusolverDnSsyevd_bufferSize, 8)
SHIM_CHECKED(cusolverDnDsyevd_bufferSize, 8)
SHIM_CHECKED(cusolverDnXgetrf, 14)
SHIM_CHECKED(cusolverDnXgetrf_bufferSize, 10)
SHIM_CHECKED(cusolverDnXgetrs, 13)

#if SPILLWAY_HAS_CUDNN
SHIM_HANDLE(cudnnCreate, cudnnDestroy)
SHIM_CHECKED(cudnnSetStream, 2)
SHIM_CHECKED(cudnnConvolutionForward, 13)
SHIM_CHECKED(cudnnConvolutionBackwardData, 13)
SHIM_CHECKED(cudnnConvolutionBackwardFilter, 13)
SHIM_CHECKED(cudnnGetConvolutionForwardAlgorithm_v7, 8)
SHIM_CHECKED(cudnnGetConvolutionBackwardDataAlgorithm_v7, 8)
SHIM_CHECKED(cudnnGetConvolutionBackwardFilterAlgorithm_v7, 8)
SHIM_CHECKED(cudnnGetConvolutionForwardWorkspaceSize, 7)
SHIM_CHECKED(cudnnGetConvolutionBackwardDataWorkspaceSize, 7)
SHIM_CHECKED(cudnnGetConvolutionBackwardFilterWorkspaceSize, 7)
SHIM_CHECKED(cudnnRNNForward, 20)
SHIM_CHECKED(cudnnRNNBackwardData_v8, 22)
SHIM_CHECKED(cudnnRNNBackwardWeights_v8, 16)
SHIM_CHECKED(cudnnGetRNNTempSpaceSizes, 6)
SHIM_CHECKED(cudnnGetRNNWeightParams, 10)
SHIM_CHECKED(cudnnGetRNNWeightSpaceSize, 3)

// This one has its handle second.
cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t descriptor, cudnnHandle_t handle,
                                        float share, void* states, size_t size_bytes,
                                        unsigned long long seed) {
  check_library_call(__func__, handle, states);
  return SHIM_REAL(cudnnSetDropoutDescriptor)(descriptor, handle, share, states, size_bytes, seed);
}
#endif
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace spillway::shim
