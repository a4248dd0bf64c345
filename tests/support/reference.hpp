// Plain serial twins of the matrix operations. They share no code with the library.
#pragma once

#include <functional>
#include <spillway/range.hpp>
#include <vector>

#include "tests/support/host_matrix.hpp"

namespace spillway::test {

// Cell by cell, with broadcasting.
[[nodiscard]] HostMatrix operator+(const HostMatrix& a, const HostMatrix& b);
[[nodiscard]] HostMatrix operator-(const HostMatrix& a, const HostMatrix& b);
[[nodiscard]] HostMatrix operator*(const HostMatrix& a, const HostMatrix& b);
[[nodiscard]] HostMatrix operator/(const HostMatrix& a, const HostMatrix& b);

namespace reference {

[[nodiscard]] HostMatrix map(const HostMatrix& a, const std::function<Cell(Cell)>& function);
[[nodiscard]] HostMatrix zip(const HostMatrix& a, const HostMatrix& b,
                             const std::function<Cell(Cell, Cell)>& function);
[[nodiscard]] HostMatrix where(const HostMatrix& condition, const HostMatrix& if_true,
                               const HostMatrix& if_false);
[[nodiscard]] HostMatrix abs(const HostMatrix& a);
[[nodiscard]] HostMatrix exp(const HostMatrix& a);
[[nodiscard]] HostMatrix tanh(const HostMatrix& a);
[[nodiscard]] HostMatrix sigmoid(const HostMatrix& a);

[[nodiscard]] HostMatrix transpose(const HostMatrix& a);
[[nodiscard]] HostMatrix slice(const HostMatrix& a, Range rows, Range cols = all);
void set(HostMatrix& a, Range rows, Range cols, const HostMatrix& value);
[[nodiscard]] HostMatrix hstack(const std::vector<HostMatrix>& parts);
[[nodiscard]] HostMatrix vstack(const std::vector<HostMatrix>& parts);
[[nodiscard]] HostMatrix diag(const HostMatrix& a);

[[nodiscard]] HostMatrix sum(const HostMatrix& a, Axis axis = Axis::whole);
[[nodiscard]] HostMatrix prod(const HostMatrix& a, Axis axis = Axis::whole);
[[nodiscard]] HostMatrix mean(const HostMatrix& a, Axis axis = Axis::whole);
[[nodiscard]] HostMatrix var(const HostMatrix& a, Axis axis = Axis::whole, Index ddof = 0);
[[nodiscard]] HostMatrix min(const HostMatrix& a, Axis axis = Axis::whole);
[[nodiscard]] HostMatrix max(const HostMatrix& a, Axis axis = Axis::whole);
[[nodiscard]] HostMatrix argmin(const HostMatrix& a, Axis axis = Axis::whole);
[[nodiscard]] HostMatrix argmax(const HostMatrix& a, Axis axis = Axis::whole);

[[nodiscard]] HostMatrix matmul(const HostMatrix& a, const HostMatrix& b);

/// The number of cells behind each result of a reduction.
[[nodiscard]] Index reduced_length(const HostMatrix& a, Axis axis);

/// The largest absolute value; 0 if there are no cells.
[[nodiscard]] Cell magnitude(const HostMatrix& a);

}  // namespace reference
}  // namespace spillway::test
