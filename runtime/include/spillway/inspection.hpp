// Seeing what a program does: its plan beforehand, and its own names in a trace.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <spillway/matrix.hpp>
#include <spillway/runtime.hpp>
#include <string_view>

namespace spillway {
namespace detail {
SPILLWAY_API void explain(const Handle& matrix, std::ostream* to);
}  // namespace detail

/// Names the work that this thread starts while it lives, in traces and NVTX ranges. An expression
/// starts when it is evaluated. Labels nest, and `parfor` bodies inherit their caller's. It is
/// for a local variable: labels must end on their own thread, the latest first.
class SPILLWAY_API Label {
 public:
  Label(const Runtime& runtime, std::string_view text);
  Label(const Label&) = delete;
  Label& operator=(const Label&) = delete;
  ~Label();

  static void* operator new(std::size_t) = delete;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Prints how a matrix would be evaluated now: its blocks, the kernels and the bytes to be moved.
/// It runs nothing and changes no later result. One rank may call it alone.
template <class T>
void explain(const Matrix<T>& matrix, std::ostream& to) {
  detail::explain(detail::Access::peek(matrix), &to);
}

/// The same, to standard output.
template <class T>
void explain(const Matrix<T>& matrix) {
  detail::explain(detail::Access::peek(matrix), nullptr);
}

}  // namespace spillway
