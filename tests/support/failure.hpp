#pragma once

#include <string>

namespace spillway::test {

/// The message of the `Thrown` that `action` throws, or an empty string if it returns.
template <class Thrown, class Action>
[[nodiscard]] std::string failure_of(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const Thrown& error) {
    return error.what();
  }
  return {};
}

}  // namespace spillway::test
