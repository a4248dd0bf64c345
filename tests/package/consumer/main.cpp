// Values, callbacks and exceptions all cross the boundary of the installed library.
#include <cstdlib>
#include <iostream>
#include <spillway/spillway.hpp>
#include <vector>

namespace sw = spillway;

namespace {

bool computes(sw::Runtime& rt) {
  const auto a = rt.from_rows<double>({{1, 2}, {3, 4}});
  const auto sums = rt.parfor_map(
      0, 3, [&](sw::Index i) { return sum(matmul(a.t(), a) + static_cast<double>(i)); });
  return vstack(sums).to_vector() == std::vector<double>{58, 62, 66};
}

bool catches_errors(sw::Runtime& rt) {
  try {
    static_cast<void>(matmul(rt.zeros<float>(2, 3), rt.zeros<float>(2, 3)));
  } catch (const sw::ShapeError&) {
    return true;
  }
  return false;
}

}  // namespace

int main() {
  sw::Runtime rt;
  if (computes(rt) && catches_errors(rt)) return EXIT_SUCCESS;
  std::cerr << "the installed library gave a wrong result\n";
  return EXIT_FAILURE;
}
