// Uses two GPUs, rightly or with one planted mistake, for check_mistakes.sh.
#include <cublas_v2.h>

#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <source_location>
#include <spillway/cuda.hpp>
#include <spillway/spillway.hpp>
#include <stdexcept>
#include <string>

#include "tests/shim/mistakes_kernels.hpp"

namespace spillway::shim {
namespace {

void must(int status, std::source_location where = std::source_location::current()) {
  if (status == 0) return;
  throw std::runtime_error("status " + std::to_string(status) + " in line " +
                           std::to_string(where.line()));
}

/// It leaves its GPU current, and the rest to the end of the process.
struct Gpu {
  explicit Gpu(int ordinal) {
    must(cudaSetDevice(ordinal));
    must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    must(cudaEventCreate(&event));
    must(cublasCreate(&blas));
    must(cublasSetStream(blas, stream));
    void* memory = nullptr;
    must(cudaMalloc(&memory, 4 * sizeof(double)));
    must(cudaMemsetAsync(memory, 0, 4 * sizeof(double), stream));
    cell = static_cast<double*>(memory) + 1;
  }

  [[nodiscard]] double read(const double* from) const {
    double value = -1;
    must(cudaGetLastError());
    must(cudaMemcpyAsync(&value, from, sizeof value, cudaMemcpyDefault, stream));
    must(cudaStreamSynchronize(stream));
    return value;
  }

  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
  cublasHandle_t blas = nullptr;
  double* cell = nullptr;
};

void square(cublasHandle_t blas, const double* from, double* to) {
  const double one = 1;
  const double zero = 0;
  must(cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, from, 1, from, 1, &zero, to, 1));
}

/// 1 on the other GPU, copied here, 3 after two kernels, and 9 in the end.
void no_mistake(const Gpu& own, const Gpu& other) {
  must(cudaSetDevice(0));
  increment(other.cell, other.stream);
  must(cudaEventRecord(other.event, other.stream));
  must(cudaSetDevice(1));
  int reachable = 0;
  must(cudaDeviceCanAccessPeer(&reachable, 1, 0));
  if (reachable != 0) must(cudaDeviceEnablePeerAccess(0, 0));
  must(cudaStreamWaitEvent(own.stream, other.event, 0));
  must(cudaMemcpyAsync(own.cell, other.cell, sizeof(double), cudaMemcpyDefault, own.stream));
  increment(own.cell, own.stream);
  increment_in_table(own.cell, other.cell, own.stream);
  square(own.blas, own.cell, own.cell + 1);
  cudaDeviceProp properties{};
  must(cudaGetDeviceProperties(&properties, 1));
  const double result = own.read(own.cell + 1);
  std::cout << "capability " << properties.major << "." << properties.minor << ", peer access "
            << reachable << ", result " << result << "\n";
}

/// Blocks cross between the GPUs, and every cell of the result is exact.
void use_spillway() {
  Runtime runtime({.devices = "cuda", .device_memory = 256_MiB, .block_size = 64_KiB});
  const Matrix<double> x = runtime.full<double>(4096, 16, 1).eval();
  const Matrix<double> weights = matmul(x.t(), x).eval();
  const double total = sum(matmul(x, weights)).item();
  const bool crossed = runtime.stats().bytes_between_devices > 0;
  std::cout << runtime.describe() << (total == 4096.0 * 16 * 16 * 4096 ? "right" : "wrong")
            << (crossed ? ", across GPUs\n" : ", on one GPU\n");
}

void launch_generated(const Gpu& own, const Gpu& other) {
  const Runtime runtime({.devices = "cuda:1", .device_memory = 256_MiB});
  const cuda::Kernel kernel(
      runtime, "extern \"C\" __global__ void clear(double* cell) { *cell = 0; }", "clear");
  const cuda::Context context = cuda::ContextPool(runtime).reserve();
  kernel.launch(context, cuda::LaunchShape::covering(1), own.cell);
  kernel.launch(context, cuda::LaunchShape::covering(1), other.cell);
}

/// GPU 1 is current, and is `own`.
using Scenario = std::function<void(const Gpu& own, const Gpu& other)>;

std::map<std::string, Scenario> scenarios() {
  return {
      {"none", no_mistake},
      {"spillway", [](auto&, auto&) { use_spillway(); }},
      {"launch-stream", [](auto& own, auto& other) { increment(own.cell, other.stream); }},
      {"launch-pointer", [](auto& own, auto& other) { increment(other.cell, own.stream); }},
      {"generated-pointer", launch_generated},
      {"table-pointer",
       [](auto& own, auto& other) { increment_in_table(other.cell, nullptr, own.stream); }},
      {"copy-pointer", [](auto& own, auto& other) { std::ignore = own.read(other.cell); }},
      {"event", [](auto& own, auto& other) { must(cudaEventRecord(other.event, own.stream)); }},
      {"handle", [](auto& own, auto& other) { square(other.blas, own.cell, own.cell + 1); }},
      {"handle-stream",
       [](auto& own, auto& other) { must(cublasSetStream(own.blas, other.stream)); }},
      {"handle-pointer", [](auto& own, auto& other) { square(own.blas, other.cell, own.cell); }}};
}

}  // namespace
}  // namespace spillway::shim

int main(int argc, char** argv) try {
  using spillway::shim::Gpu;
  const auto scenarios = spillway::shim::scenarios();
  if (argc != 2 || !scenarios.contains(argv[1])) {
    std::cerr << "usage: spillway-test-mistakes SCENARIO\n";
    return 2;
  }
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess || count < 2) {
    std::cout << "needs two GPUs, or one and the shim\n";
    return 77;
  }
  const Gpu other(0);
  const Gpu own(1);
  scenarios.at(argv[1])(own, other);
  spillway::shim::must(cudaStreamSynchronize(own.stream));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
