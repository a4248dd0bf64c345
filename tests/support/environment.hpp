#pragma once

#include <optional>
#include <string>

namespace spillway::test {

/// An environment variable's value, unless it is unset or empty.
[[nodiscard]] std::optional<std::string> variable(const std::string& name);

/// Sets an environment variable, or unsets it given no value, until the end of the scope.
/// Make it before a runtime, whose threads may read the environment.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> previous_;
};

}  // namespace spillway::test
