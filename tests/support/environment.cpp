#include "tests/support/environment.hpp"

#include <cstdlib>
#include <utility>

namespace spillway::test {
namespace {

std::optional<std::string> look_up(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) return std::nullopt;
  return value;
}

void assign(const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    setenv(name.c_str(), value->c_str(), /*replace=*/1);
  } else {
    unsetenv(name.c_str());
  }
}

}  // namespace

std::optional<std::string> variable(const std::string& name) {
  std::optional<std::string> value = look_up(name);
  if (value && value->empty()) value.reset();
  return value;
}

ScopedVariable::ScopedVariable(std::string name, const std::optional<std::string>& value)
    : name_(std::move(name)), previous_(look_up(name_)) {
  assign(name_, value);
}

ScopedVariable::~ScopedVariable() { assign(name_, previous_); }

}  // namespace spillway::test
