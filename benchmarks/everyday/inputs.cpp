#include "everyday/inputs.hpp"

namespace bench::everyday {

// The term in i * j keeps rows, and columns, from being shifts of each other.
Doubles Inputs::hashed(Index rows, Index cols, int seed) const {
  const Doubles i = (rt_->arange<double>(rows) + 1).eval();
  const Doubles j = rt_->arange<double>(cols).t();
  const Doubles rate = (j * 0.0137 + 12.9898).eval();
  const Doubles offset = (j * 78.233 + seed * 37.719).eval();
  const Doubles h = sin(i * rate + offset) * 43758.5453;
  return h - floor(h);
}

Indices Inputs::integers(Index rows, Index count, int seed) const {
  return (uniform<double>(rows, 1, seed, 0, 1) * count).cast<Index>().eval();
}

Doubles Inputs::definite(Index n, double margin) const {
  const Doubles R = uniform<double>(n, n, 1);
  const double radius = std::sqrt(8 * static_cast<double>(n) / 3);
  return ((R + R.t()) / radius + margin * rt_->identity<double>(n)).eval();
}

}  // namespace bench::everyday
