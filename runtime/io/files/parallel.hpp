// Spreading work over threads and over parts, so that which error is reported depends on neither.
#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "runtime/io/files/source.hpp"

namespace spillway::files {

/// Runs tasks 0 to `count` - 1 in parallel, and throws the failure of the lowest that fails.
void run_tasks(std::size_t count, const std::function<void(std::size_t)>& task);

/// Collective. Runs `step`, and returns the results of all parts, joined in order.
/// @throws on every part the failure of the lowest part that fails.
std::vector<std::byte> gather_bytes(const Share& share,
                                    const std::function<std::vector<std::byte>()>& step);

/// `gather_bytes` for a step without a result.
void run_on_all_parts(const Share& share, const std::function<void()>& step);

/// `gather_bytes` for a step that returns a vector of plain values.
template <class Step, class Items = std::invoke_result_t<Step>>
Items gather_items(const Share& share, Step step) {
  const std::vector<std::byte> all = gather_bytes(share, [&] {
    const Items own = step();
    const auto bytes = std::as_bytes(std::span(own));
    return std::vector(bytes.begin(), bytes.end());
  });
  Items items(all.size() / sizeof(typename Items::value_type));
  if (!all.empty()) std::memcpy(items.data(), all.data(), all.size());
  return items;
}

}  // namespace spillway::files
