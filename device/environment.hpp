#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace spillway::device {

/// An empty variable counts as unset.
inline std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): we never set any
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace spillway::device
