#include "runtime/inspect/explain.hpp"

#include <iostream>
#include <spillway/inspection.hpp>

#include "runtime/ops/call.hpp"

namespace spillway {

void detail::explain(const Handle& matrix, std::ostream* to) {
  const runtime::CallScope scope("explain", {&matrix});
  (to != nullptr ? *to : std::cout) << runtime::explanation_of(matrix) << std::flush;
}

void detail::explain(const std::function<Handle()>& make, std::ostream* to) {
  const runtime::Deferral deferral;
  explain(make(), to);
}

}  // namespace spillway
