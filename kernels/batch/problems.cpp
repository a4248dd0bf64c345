#include "kernels/batch/problems.hpp"

#include <algorithm>

#include "device/sizes.hpp"
#include "kernels/factor/conditioning.hpp"
#include "kernels/factor/scaling.hpp"

namespace spillway::kernels::batch {

Probe::Probe() {
  for (Int i = 0; double& cell : cells) cell = factor::probe_cell(i++);
}

// It must cover what elimination.hpp and rotations.hpp take, in rows of an odd length.
std::size_t Factor::room_bytes() const {
  const auto [shorter, longer] =
      std::minmax<std::size_t>({static_cast<std::size_t>(rows), static_cast<std::size_t>(cols)});
  if (routine >= Routine::qr) {
    // The matrix either way up, its q, a square of rotations, and the reflections' scales.
    return sizeof(double) * ((longer + 1) * (shorter + 1) + (longer + shorter + 1) * (shorter + 1));
  }
  const std::size_t cells = longer * (longer + 1 + most_sides + 1 + 1);
  const std::size_t numbers = (3 * factor::scalings + 1) * longer + most_sides;
  return 8 * device::ceil_div<std::size_t>(cells * size_of(type) + numbers * sizeof(int), 8);
}

bool Factor::is_small() const {
  // Jacobi's method does several times the work of LAPACK's.
  const int longest = routine == Routine::eigh || routine == Routine::svd ? 32 : longest_side;
  return std::min(rows, cols) <= longest && room_bytes() <= 48 * device::kib;
}

}  // namespace spillway::kernels::batch
