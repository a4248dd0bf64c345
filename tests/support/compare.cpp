#include "tests/support/compare.hpp"

#include <cmath>
#include <iomanip>
#include <sstream>

namespace spillway::test {
namespace {

bool cell_matches(Cell got, Cell wanted, const Tolerance& tolerance) {
  if (std::isnan(wanted)) return std::isnan(got);
  if (got == wanted) return !tolerance.signed_zeros || std::signbit(got) == std::signbit(wanted);
  return std::isfinite(wanted) &&
         std::abs(got - wanted) <= tolerance.absolute + tolerance.relative * std::abs(wanted);
}

}  // namespace

testing::AssertionResult matches(const HostMatrix& got, const HostMatrix& wanted,
                                 Tolerance tolerance) {
  if (got.rows() != wanted.rows() || got.cols() != wanted.cols()) {
    return testing::AssertionFailure() << "got " << got.rows() << " x " << got.cols() << ", wanted "
                                       << wanted.rows() << " x " << wanted.cols();
  }
  constexpr Index most_shown = 5;
  Index wrong = 0;
  std::ostringstream shown;
  shown << std::setprecision(std::numeric_limits<Cell>::max_digits10);
  for (Index row = 0; row < got.rows(); ++row) {
    for (Index col = 0; col < got.cols(); ++col) {
      if (cell_matches(got(row, col), wanted(row, col), tolerance)) continue;
      if (++wrong > most_shown) continue;
      shown << "\n  (" << row << ", " << col << "): got " << got(row, col) << ", wanted "
            << wanted(row, col);
    }
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << wrong << " of " << got.rows() << " x " << got.cols() << " cells are off by more than "
         << tolerance.absolute << " + " << tolerance.relative << " * |wanted|" << shown.str();
}

testing::AssertionResult identical(const HostMatrix& got, const HostMatrix& wanted) {
  return matches(got, wanted, {.signed_zeros = true});
}

}  // namespace spillway::test
