// Statuses, descriptors and scaling factors, as every use of cuDNN needs them.
#pragma once

#include <cudnn.h>

#include <array>
#include <string>

#include "device/cuda/owner.hpp"
#include "kernels/nn/problems.hpp"
#include "kernels/types/dispatch.hpp"

#define SPILLWAY_CUDNN(function, ...) \
  ::spillway::kernels::nn::check_cudnn(function(__VA_ARGS__), #function)

namespace spillway::kernels::nn {

inline void check_cudnn(cudnnStatus_t status, std::string_view call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::string reason = cudnnGetErrorString(status);
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  if (detail[0] != '\0') reason.append(": ").append(detail.data());
  device::throw_device_error(call, reason);
}

/// Owns a descriptor, and converts to it. Descriptors are host memory.
template <class Native, auto Create, auto Destroy>
class Descriptor {
 public:
  Descriptor() {
    Native made = nullptr;
    check_cudnn(Create(&made), "making a cuDNN descriptor");
    owner_.reset(made);
  }
  operator Native() const { return owner_.get(); }

 private:
  device::Owner<Native, Destroy> owner_;
};

using TensorDescriptor =
    Descriptor<cudnnTensorDescriptor_t, cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor>;

inline cudnnDataType_t data_type(ElementType type) {
  return with_real_type(
      type, []<class T>(T) { return for_type<T>(CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE); });
}

/// The default would let `float` be rounded to TF32.
inline cudnnMathType_t full_precision(ElementType type) {
  return with_real_type(type,
                        []<class T>(T) { return for_type<T>(CUDNN_FMA_MATH, CUDNN_DEFAULT_MATH); });
}

inline TensorDescriptor describe_images(ElementType type, int images, int channels, int height,
                                        int width) {
  TensorDescriptor tensor;
  SPILLWAY_CUDNN(cudnnSetTensor4dDescriptor, tensor, CUDNN_TENSOR_NCHW, data_type(type), images,
                 channels, height, width);
  return tensor;
}

/// A scaling factor, which must have the type of the cells.
template <int value>
const void* factor(ElementType type) {
  return with_real_type(type, []<class T>(T) -> const void* {
    static constexpr T cell = value;
    return &cell;
  });
}

}  // namespace spillway::kernels::nn
