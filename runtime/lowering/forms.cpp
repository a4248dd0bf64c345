#include "runtime/lowering/forms.hpp"

#include "runtime/lowering/fuser.hpp"

namespace spillway::runtime {

BlockTable BlockOp::lower(Builder& builder) const {
  return builder.make_result([&](const Rect& rect, Step& step) {
    return step.gather(builder.type(), rect, {{make(builder, rect, step), rect}});
  });
}

std::uint16_t BlockOp::fuse(Fuser& fuser, TermId term, const View& view) const {
  return fuser.load(term, view);
}

}  // namespace spillway::runtime
