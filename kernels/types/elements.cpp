#include "kernels/types/elements.hpp"

#include <array>

#include "kernels/types/dispatch.hpp"

namespace spillway::kernels {

std::size_t state_bytes(PartKind kind) {
  return with_merger(kind, []<class R>(R) { return sizeof(typename R::State); });
}

std::string_view name_of(Reduction reduction) {
  constexpr std::array names{"sum", "prod",   "mean",   "var",      "min",
                             "max", "argmin", "argmax", "exp_tail", "soft_mean"};
  return names.at(static_cast<std::size_t>(reduction));
}

}  // namespace spillway::kernels
