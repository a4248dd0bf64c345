#include <spillway/collected.hpp>
#include <utility>

#include "runtime/graph/checks.hpp"
#include "runtime/graph/releases.hpp"
#include "runtime/nd/shaped.hpp"

namespace spillway::detail {

std::shared_ptr<void> share_collected(const Handle& inside, std::shared_ptr<void> owner) {
  runtime::check_assigned("share_collected", inside);
  return runtime::Releases::share(inside, std::move(owner));
}

std::shared_ptr<void> share_collected(const Array& inside, std::shared_ptr<void> owner) {
  return share_collected(ArrayAccess::matrix(inside), std::move(owner));
}

}  // namespace spillway::detail
