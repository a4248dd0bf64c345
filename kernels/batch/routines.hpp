// What both back ends do for one matrix of a batch, or for one cell of a product.
#pragma once

#include "device/kernel.hpp"
#include "kernels/batch/elimination.hpp"
#include "kernels/batch/rotations.hpp"
#include "kernels/types/cellwise.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::batch {

inline Job job_of(const device::Launch& launch) {
  Job job{launch.arguments_as<Factor>(), {}, {}, reinterpret_cast<Int*>(launch.scratch)};
  for (std::size_t i = 0; i < launch.inputs.size(); ++i) job.inputs[i] = launch.inputs[i];
  for (std::size_t i = 0; i < launch.outputs.size(); ++i) job.outputs[i] = launch.outputs[i];
  return job;
}

template <Routine Kind, class T, class Team>
SPILLWAY_PORTABLE void factor_item(const Team& team, const Job& job, Index place, std::byte* room,
                                   [[maybe_unused]] const double* probe) {
  const Item<T> item{job, place};
  int fault = 0;
  if constexpr (Kind == Routine::solve) {
    fault = Elimination<Team, T>(team, item, {room}).solve(probe);
  } else if constexpr (Kind == Routine::log_det) {
    fault = Elimination<Team, T>(team, item, {room}).log_det();
  } else if constexpr (Kind == Routine::cholesky) {
    fault = cholesky(team, item, {room}, probe);
  } else if constexpr (Kind == Routine::qr) {
    fault = qr(team, item, {room});
  } else if constexpr (Kind == Routine::eigh) {
    fault = eigh(team, item, {room});
  } else {
    fault = svd(team, item, {room});
  }
  report(job.verdict, place, fault);
}

/// Calls `visit` with the routine as a constant, and a cell of the type.
template <class Visit>
void with_routine(const Factor& problem, const Visit& visit) {
  with_real_type(problem.type, [&](auto cell) {
    switch (problem.routine) {
#define SPILLWAY_ROUTINE(name) \
  case Routine::name: return visit(std::integral_constant<Routine, Routine::name>{}, cell);
      SPILLWAY_ROUTINE(solve)
      SPILLWAY_ROUTINE(log_det)
      SPILLWAY_ROUTINE(cholesky)
      SPILLWAY_ROUTINE(qr)
      SPILLWAY_ROUTINE(eigh)
      SPILLWAY_ROUTINE(svd)
#undef SPILLWAY_ROUTINE
    }
  });
}

/// Calls `visit` with a cell of a product's inputs, and one of its result.
template <class Visit>
void with_product_types(ElementType type, const Visit& visit) {
  if (type == ElementType::float16) return visit(float16{}, float{});
  if (type == ElementType::bfloat16) return visit(bfloat16{}, float{});
  with_type(type, [&](auto cell) { visit(cell, cell); });
}

/// For a product that `is_plain`.
template <class T, class Result>
SPILLWAY_PORTABLE void multiply_cell(const Product& problem, const T* left, const T* right,
                                     Result* result, Index item, Index row, Index col) {
  using Sum = std::conditional_t<is_real<T>, double, Word>;
  const Strides& down = problem.left.first;
  const Strides& across = problem.right.first;
  left += down.offset + item * problem.left.step + row * down.row;
  right += across.offset + item * problem.right.step + col * across.col;
  Result& cell = result[(item * problem.m + row) * problem.n + col];
  Sum sum = problem.accumulate ? static_cast<Sum>(cell) : 0;
  for (Index k = 0; k < problem.k; ++k) {
    sum += convert<Sum>(left[k * down.col]) * convert<Sum>(right[k * across.row]);
  }
  cell = static_cast<Result>(sum);
}

}  // namespace spillway::kernels::batch
