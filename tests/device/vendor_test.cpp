// What only the CUDA back end has: statuses, library handles and the current context.
#if SPILLWAY_HAS_CUDA

#include <cusolverDn.h>
#include <cusparse.h>
#include <gmock/gmock.h>
#if SPILLWAY_HAS_CUDNN
#include <cudnn.h>
#endif

#include <future>
#include <spillway/cuda.hpp>
#include <spillway/spillway.hpp>
#include <string>

#include "device/buffer.hpp"
#include "device/context_pool.hpp"
#include "device/cuda/cuda_stream.hpp"
#include "device/cuda/gpu_context.hpp"
#include "device/cuda/status.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/gate.hpp"
#include "tests/support/gpu.hpp"

namespace spillway::device {
namespace {

using test::failure_of;
using testing::AllOf;
using testing::HasSubstr;

template <class Status>
std::string message_for(Status status) {
  return failure_of<DeviceError>([&] { check(status, "someCall"); });
}

TEST(VendorStatus, AFailureNamesTheCallAndTheReason) {
  const auto names = [](const char* reason) {
    return AllOf(HasSubstr("someCall"), HasSubstr(reason));
  };
  EXPECT_THAT(message_for(cudaErrorInvalidValue), names("cudaErrorInvalidValue"));
  EXPECT_THAT(message_for(cudaErrorUnsupportedPtxVersion), names("SPILLWAY_GPUS=all"));
  EXPECT_THAT(message_for(CUDA_ERROR_INVALID_CONTEXT), names("201"));
  EXPECT_THAT(message_for(CUBLAS_STATUS_NOT_SUPPORTED), names("not supported"));
  EXPECT_THAT(message_for(CUSOLVER_STATUS_ALLOC_FAILED), names("allocation failed"));
  EXPECT_THAT(failure_of<DeviceError>([] { SPILLWAY_CHECK(cublasSetStream, nullptr, nullptr); }),
              HasSubstr("cublasSetStream"));
}

TEST(VendorStatus, SuccessPasses) {
  EXPECT_EQ(message_for(cudaSuccess), "");
  EXPECT_EQ(message_for(CUDA_SUCCESS), "");
  EXPECT_EQ(message_for(CUBLAS_STATUS_SUCCESS), "");
  EXPECT_EQ(message_for(CUSOLVER_STATUS_SUCCESS), "");
}

TEST(ComputeCapability, AnOldCardIsRefusedByName) {
  const auto refusal = [](int capability) {
    return failure_of<DeviceError>([&] {
      GPUContext::require_supported({.name = "cuda:1 (Old)", .compute_capability = capability});
    });
  };
  EXPECT_THAT(refusal(70), AllOf(HasSubstr("cuda:1 (Old)"), HasSubstr("7.0"), HasSubstr("7.5")));
  EXPECT_EQ(refusal(75), "");
  EXPECT_EQ(refusal(120), "");
}

template <class Handle, class Status>
void check_handle(DeviceContext& context, Handle (LibraryHandles::*handle)(),
                  Status (*get_stream)(Handle, cudaStream_t*)) {
  for (const int lane : {0, 1}) {
    auto& stream = static_cast<CudaStream&>(context.compute_stream(lane));
    Handle made = (stream.handles().*handle)();
    EXPECT_EQ((stream.handles().*handle)(), made);
    cudaStream_t bound = nullptr;
    EXPECT_EQ(get_stream(made, &bound), Status{});
    EXPECT_EQ(bound, stream.native());
  }
}

TEST(GpuContexts, EachStreamMakesItsHandlesOnce) {
  SPILLWAY_REQUIRE_GPU();
  const ContextPool pool("cuda:0", 1);
  DeviceContext& context = pool[0];
  context.thread().call([&] {
    check_handle(context, &LibraryHandles::blas, cublasGetStream);
    check_handle(context, &LibraryHandles::sparse, cusparseGetStream);
    check_handle(context, &LibraryHandles::solver, cusolverDnGetStream);
#if SPILLWAY_HAS_CUDNN
    check_handle(context, &LibraryHandles::dnn, cudnnGetStream);
#else
    EXPECT_THROW(std::ignore = LibraryHandles(nullptr).dnn(), DeviceError);
#endif
  });
}

TEST(GpuContexts, ASnapshotDoesNotNeedItsSourceAgain) {
  SPILLWAY_REQUIRE_GPU();
  const ContextPool pool("cuda:0", 1);
  auto& stream = static_cast<CudaStream&>(pool[0].compute_stream(0));
  const Buffer<int> to(pool[0], 1);
  // From pinned memory a plain copy reads late on every machine.
  const Storage source(pool[0].host_memory(), sizeof(int));
  int& number = *reinterpret_cast<int*>(source.data());
  number = 7;
  {
    const test::Gate held_back(stream);
    stream.copy_snapshot(to.data(), &number, sizeof number);
    number = 8;
  }
  to.copy_out({&number, 1});
  EXPECT_EQ(number, 7);
}

CUcontext current_context() {
  void* function = nullptr;
  SPILLWAY_CHECK(cudaGetDriverEntryPointByVersion, "cuCtxGetCurrent", &function, 12000,
                 cudaEnableDefault, nullptr);
  CUcontext context = nullptr;
  check(reinterpret_cast<CUresult (*)(CUcontext*)>(function)(&context), "cuCtxGetCurrent");
  return context;
}

void use_a_runtime(CUcontext expected) {
  {
    Runtime runtime(
        {.devices = "cuda:0", .split = 2, .device_memory = 64_MiB, .host_memory = 16_MiB});
    const Matrix<double> x = runtime.from_rows<double>({{1, 2}, {3, 4}});
    offload(x);
    EXPECT_EQ(sum(matmul(x, x)).item(), 54);
    runtime.release_cached_memory();
    EXPECT_EQ(current_context(), expected);
  }
  EXPECT_EQ(current_context(), expected);
}

TEST(GpuContexts, TheCallersCurrentContextIsLeftAlone) {
  SPILLWAY_REQUIRE_GPU();
  std::async(std::launch::async, [] {
    ASSERT_EQ(current_context(), nullptr);
    use_a_runtime(nullptr);
    int count = 0;
    SPILLWAY_CHECK(cudaGetDeviceCount, &count);
    SPILLWAY_CHECK(cudaSetDevice, count - 1);
    use_a_runtime(current_context());
  }).get();
}

int current_ordinal() {
  int ordinal = -1;
  SPILLWAY_CHECK(cudaGetDevice, &ordinal);
  return ordinal;
}

void use_two_contexts(const cuda::ContextPool& pool) {
  std::unique_ptr<cuda::Context> first(new cuda::Context(pool.reserve(0)));
  std::unique_ptr<cuda::Context> last(new cuda::Context(pool.reserve(pool.size() - 1)));
  const int last_ordinal = pool.size() / 2 - 1;
  EXPECT_EQ(current_ordinal(), last_ordinal);
  for (const cuda::Context* context : {first.get(), last.get(), first.get()}) {
    cuda::Buffer<double> cells(*context, 3);
    cells.copy_from(std::vector<double>{2, 3, 0});
    const double one = 1;
    SPILLWAY_CHECK(cublasDgemm, context->cublas(), CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one,
                   cells.data(), 1, cells.data() + 1, 1, &one, cells.data() + 2, 1);
    EXPECT_EQ(current_ordinal(), context == first.get() ? 0 : last_ordinal);
    std::vector<double> got(3);
    cells.copy_to(got);
    EXPECT_EQ(got[2], 6);
  }
  first = nullptr;
  EXPECT_EQ(current_ordinal(), last_ordinal);
  last = nullptr;
  EXPECT_EQ(current_context(), nullptr);
}

TEST(GpuContexts, AThreadMayHoldSeveralAndDropThemInAnyOrder) {
  SPILLWAY_REQUIRE_GPU();
  const Runtime runtime(
      {.devices = "cuda", .split = 2, .device_memory = 64_MiB, .standalone = true});
  std::async(std::launch::async, use_two_contexts, cuda::ContextPool(runtime)).get();
}

TEST(GpuContexts, TheBoundThreadHasItsDeviceCurrent) {
  SPILLWAY_REQUIRE_GPU();
  const ContextPool pool("cuda", 1);
  for (std::size_t i = 0; i < pool.size(); ++i) {
    pool[i].thread().call([&] {
      EXPECT_NE(current_context(), nullptr);
      EXPECT_EQ(current_ordinal(), pool[i].properties().ordinal);
    });
  }
}

}  // namespace
}  // namespace spillway::device

#endif
