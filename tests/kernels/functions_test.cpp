// What the table of cell-wise functions says of them must follow from their arithmetic.
#include "kernels/types/functions.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "kernels/fused/cpu/strip_loops.hpp"

namespace spillway::kernels {
namespace {

double value_of(Operation operation, double a, double b) {
  double result = 0;
  cpu::find_map_loop(operation, ElementType::float64, ElementType::float64)(&result, &a, &b, &b, 1);
  return result;
}

TEST(FunctionTable, AFunctionKeepsZerosExactlyWhereItsValueIsZero) {
  for (int i = 0; i <= static_cast<int>(Operation::cast); ++i) {
    const auto operation = static_cast<Operation>(i);
    const OperationFacts& facts = facts_of(operation);
    if (facts.arity == 3 || operation == Operation::multiply || operation == Operation::divide)
      continue;
    if (facts.price == Price::draw || facts.domain == Domain::whole) continue;
    for (const double other : {0.0, -2.5, 1.0, 3.0, HUGE_VAL, -HUGE_VAL, std::nan("")}) {
      EXPECT_EQ(facts.keeps_zero(0, other), value_of(operation, 0, other) == 0)
          << facts.name << "(0, " << other << ")";
      if (facts.arity == 1) continue;
      EXPECT_EQ(facts.keeps_zero(other, 0), value_of(operation, other, 0) == 0)
          << facts.name << "(" << other << ", 0)";
    }
  }
}

TEST(FunctionTable, SoDoesOneOfWholeNumbers) {
  for (int i = 0; i < static_cast<int>(Operation::cast); ++i) {
    const auto operation = static_cast<Operation>(i);
    const OperationFacts& facts = facts_of(operation);
    if (facts.domain != Domain::whole || facts.arity != 2) continue;
    for (const auto& [a, b] : {std::pair<Index, Index>(0, 0), {0, -3}, {0, 70}, {5, 0}, {-1, 0}}) {
      Index result = 0;
      cpu::find_map_loop(operation, ElementType::int64, ElementType::int64)(&result, &a, &b, &b, 1);
      EXPECT_EQ(facts.keeps_zero(static_cast<double>(a), static_cast<double>(b)), result == 0)
          << facts.name << "(" << a << ", " << b << ")";
    }
  }
}

}  // namespace
}  // namespace spillway::kernels
