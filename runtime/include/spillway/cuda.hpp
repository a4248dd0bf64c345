// Spillway's devices and memory, for programs that have CUDA code of their own. It needs no CUDA
// header. All but `Kernel` and the vendors' handles also work on CPU devices, with host memory.
//
// Under mpirun, the calls that take or give a `Matrix` are made by every rank, each with a context
// of its own. Every rank gets all the cells. Passing different ones is an `ArgumentError`.
#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <memory>
#include <span>
#include <spillway/device_stream.hpp>
#include <spillway/map_blocks.hpp>
#include <spillway/runtime.hpp>
#include <string>
#include <type_traits>
#include <utility>

struct DLManagedTensor;

namespace spillway::cuda {
class Context;
}

namespace spillway::detail {

class DeviceLease;
class DeviceMemory;
class LoadedKernel;

struct HeldMemory {
  std::shared_ptr<DeviceMemory> owner;
  std::byte* data = nullptr;
  std::size_t size_bytes = 0;
};

struct KernelArgument {
  const void* data;
  std::size_t size_bytes;
};

SPILLWAY_API HeldMemory allocate(const cuda::Context& context, std::size_t count,
                                 std::size_t cell_bytes);
/// Whether this process is a forked child of the one that holds it.
SPILLWAY_API bool is_inherited(const HeldMemory& memory) noexcept;
SPILLWAY_API void copy_in(const HeldMemory& to, std::span<const std::byte> from);
SPILLWAY_API void copy_out(const HeldMemory& from, std::span<std::byte> to);
SPILLWAY_API HeldMemory hold_cells(const cuda::Context& context, const Handle& matrix,
                                   bool writable);
SPILLWAY_API Handle adopt_cells(const HeldMemory& memory, ElementType type, Index rows, Index cols);
SPILLWAY_API Handle from_device(const cuda::Context& context, ElementType type, const void* cells,
                                Index rows, Index cols, Index stride);
SPILLWAY_API void to_device(const cuda::Context& context, const Handle& matrix, void* cells,
                            Index stride);
SPILLWAY_API DLManagedTensor* to_dlpack(const cuda::Context& context, const Handle& matrix);
SPILLWAY_API Handle from_dlpack(const cuda::Context& context, ElementType type,
                                DLManagedTensor* tensor);

}  // namespace spillway::detail

namespace spillway::cuda {

/// The sole use of a logical device's spare stream and its handles. Its GPU is the current one of
/// the thread that reserved it, until it dies there. The runtime goes on using the device.
class SPILLWAY_API Context : public DeviceStream {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Waits for the work on its stream.
  void synchronize() const;

 private:
  friend class ContextPool;
  friend struct detail::StreamAccess;

  explicit Context(std::unique_ptr<detail::DeviceLease> lease);

  std::unique_ptr<detail::DeviceLease> lease_;
};

/// A runtime's contexts, one for each logical device. Thread-safe.
class SPILLWAY_API ContextPool {
 public:
  explicit ContextPool(const Runtime& runtime);

  [[nodiscard]] int size() const;
  /// The first free context. Waits until there is one.
  /// @throws ArgumentError if this thread holds them all.
  [[nodiscard]] Context reserve() const;
  /// Waits until that device's is free.
  /// @throws ArgumentError if there is no such device, or this thread holds it.
  [[nodiscard]] Context reserve(int device) const;

 private:
  std::shared_ptr<detail::Engine> engine_;
};

/// An array on a context's device, within its budget: matrices are evicted to make room. It is
/// ready for the context's stream, and is freed after the work queued there.
template <class T>
  requires std::is_trivially_copyable_v<T>
class Buffer {
 public:
  /// The elements are not set. @throws OutOfMemory
  Buffer(const Context& context, std::size_t count)
      : memory_(detail::allocate(context, count, sizeof(T))) {}
  Buffer(const Buffer&) = delete;
  Buffer(Buffer&& other) noexcept : memory_(std::exchange(other.memory_, {})) {}
  Buffer& operator=(const Buffer&) = delete;
  Buffer& operator=(Buffer&& other) noexcept {
    memory_ = std::exchange(other.memory_, {});
    return *this;
  }
  ~Buffer() = default;

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(memory_.data); }
  [[nodiscard]] std::size_t size() const { return memory_.size_bytes / sizeof(T); }

  /// These run in the stream's order, and wait. @throws ShapeError unless the sizes agree.
  void copy_from(std::span<const T> host) { detail::copy_in(memory_, std::as_bytes(host)); }
  void copy_to(std::span<T> host) const { detail::copy_out(memory_, std::as_writable_bytes(host)); }

  /// Gives the memory up, as the row-major cells of a matrix.
  /// @throws ShapeError unless `size()` is `rows * cols`; the buffer is then unchanged.
  [[nodiscard]] auto to_matrix(Index rows, Index cols) &&
    requires Element<T>
  {
    detail::Handle matrix = detail::adopt_cells(memory_, detail::element_type<T>, rows, cols);
    memory_ = {};
    return detail::Access::wrap<T>(std::move(matrix));
  }

 private:
  detail::HeldMemory memory_;
};

/// All of a matrix's cells in one array on a context's device, for the work that is queued on its
/// stream while this lives. A dense matrix of one block is not copied.
template <Element T>
class ReadAccess {
 public:
  /// @throws OutOfMemory if they do not fit the device, or the matrix's own failure.
  ReadAccess(const Context& context, const Matrix<T>& matrix)
      : memory_(detail::hold_cells(context, detail::Access::peek(matrix), false)),
        view_{reinterpret_cast<const T*>(memory_.data), matrix.rows(), matrix.cols(),
              matrix.cols()} {}
  ReadAccess(const ReadAccess&) = delete;
  ReadAccess& operator=(const ReadAccess&) = delete;
  ~ReadAccess() = default;

  [[nodiscard]] const T* data() const { return view_.data; }
  [[nodiscard]] BlockView<const T> view() const { return view_; }

 private:
  detail::HeldMemory memory_;
  BlockView<const T> view_;
};

/// The same, to be changed. When it dies the matrix becomes the dense one that the stream's work
/// leaves there, unless an exception is passing. Copies of the matrix keep their cells.
template <Element T>
class WriteAccess {
 public:
  WriteAccess(const Context& context, Matrix<T>& matrix)
      : matrix_(&matrix),
        memory_(detail::hold_cells(context, detail::Access::peek(matrix), true)),
        view_{reinterpret_cast<T*>(memory_.data), matrix.rows(), matrix.cols(), matrix.cols()} {}
  WriteAccess(const WriteAccess&) = delete;
  WriteAccess& operator=(const WriteAccess&) = delete;
  /// @throws OutOfMemory if there is no room to cut the cells into blocks, ArgumentError if
  /// ranks leave different cells.
  ~WriteAccess() noexcept(false) {
    if (std::uncaught_exceptions() > exceptions_ || detail::is_inherited(memory_)) return;
    *matrix_ = detail::Access::wrap<T>(
        detail::adopt_cells(memory_, detail::element_type<T>, view_.rows, view_.cols));
  }

  [[nodiscard]] T* data() const { return view_.data; }
  [[nodiscard]] BlockView<T> view() const { return view_; }

 private:
  Matrix<T>* matrix_;
  detail::HeldMemory memory_;
  BlockView<T> view_;
  int exceptions_ = std::uncaught_exceptions();
};

/// A copy of row-major cells on the context's device, whose rows are `stride` cells apart. It is
/// made on the context's stream, so later work there may change or free them.
/// @throws ArgumentError for a null pointer, a short stride or memory that the device cannot read.
template <Element T>
[[nodiscard]] Matrix<T> from_device(const Context& context, const T* cells, Index rows, Index cols,
                                    Index stride) {
  return detail::Access::wrap<T>(
      detail::from_device(context, detail::element_type<T>, cells, rows, cols, stride));
}

/// The reverse, a block at a time: later work on the context's stream finds the cells there.
template <Element T>
void to_device(const Context& context, const Matrix<T>& matrix, T* cells, Index stride) {
  detail::to_device(context, detail::Access::peek(matrix), cells, stride);
}

/// A two-dimensional copy on the context's device, complete when this returns. It counts against
/// the budget until its deleter is called, by when all work on it must be done, or queued on a
/// default or blocking stream.
template <Element T>
[[nodiscard]] DLManagedTensor* to_dlpack(const Context& context, const Matrix<T>& matrix) {
  return detail::to_dlpack(context, detail::Access::peek(matrix));
}

/// Copies a complete tensor of up to two dimensions, with any strides, from the host or from the
/// context's device, and calls its deleter. One dimension is a column.
/// @throws ArgumentError for another type or device; the tensor is then still the caller's.
template <Element T>
[[nodiscard]] Matrix<T> from_dlpack(const Context& context, DLManagedTensor* tensor) {
  return detail::Access::wrap<T>(detail::from_dlpack(context, detail::element_type<T>, tensor));
}

struct Dim3 {
  Index x = 1, y = 1, z = 1;
};

struct LaunchShape {
  Dim3 blocks;
  Dim3 threads;
  std::size_t shared_bytes = 0;

  /// At least `count` threads, in one dimension.
  [[nodiscard]] static constexpr LaunchShape covering(Index count, Index block_threads = 256) {
    return {{(count + block_threads - 1) / block_threads}, {block_threads}};
  }
};

/// A kernel from CUDA C++ source, compiled by NVRTC for a runtime's GPUs and kept in its cache. The
/// source has `spillway::Index` and `spillway::BlockView` without including anything.
class SPILLWAY_API Kernel {
 public:
  /// `name` is that of an `extern "C" __global__` function.
  /// @throws ArgumentError with the compiler's log, DeviceError if the runtime has no GPU.
  Kernel(const Runtime& runtime, const std::string& source, const std::string& name);

  /// Queues it, from a callback of `map_blocks` or on a `Context`. With no blocks it does nothing.
  /// @throws ArgumentError if the number or the sizes of the arguments are not the function's.
  template <class... Arguments>
    requires(std::is_trivially_copyable_v<Arguments> && ...)
  void launch(const DeviceStream& where, const LaunchShape& shape,
              const Arguments&... arguments) const {
    const std::array<detail::KernelArgument, sizeof...(Arguments)> list{
        detail::KernelArgument{&arguments, sizeof(Arguments)}...};
    launch_with(where, shape, list);
  }

 private:
  void launch_with(const DeviceStream& where, const LaunchShape& shape,
                   std::span<const detail::KernelArgument> arguments) const;

  std::shared_ptr<const detail::LoadedKernel> loaded_;
};

}  // namespace spillway::cuda
