#include <fmt/format.h>

#include <spillway/inspection.hpp>

#include "device/timeline.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/graph/build.hpp"

namespace spillway {
namespace {

device::LabelText nested(std::string_view text) {
  const device::LabelText& outer = device::current_label();
  return std::make_shared<const std::string>(outer ? fmt::format("{} / {}", *outer, text)
                                                   : std::string(text));
}

}  // namespace

struct Label::State {
  State(runtime::EnginePtr owner, std::string_view text)
      : engine(std::move(owner)), scope(nested(text)), activity(engine->timeline(), {}) {}

  runtime::EnginePtr engine;
  device::LabelScope scope;
  device::HostActivity activity;
};

Label::Label(const Runtime& runtime, std::string_view text)
    : state_(std::make_unique<State>(runtime.engine(), text)) {}

Label::~Label() {
  if (state_->engine->process().inherited()) std::ignore = state_.release();
}

}  // namespace spillway
