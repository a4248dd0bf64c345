// How ranks that share one file come to the same verdict on it.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "runtime/core/engine.hpp"

namespace spillway::runtime::checkpoint {

inline constexpr std::string_view saving = "saving a checkpoint";
inline constexpr std::string_view loading = "loading a checkpoint";

/// As `Engine::gather`, except that a `FileError` is one on every rank: that of the lowest to fail.
/// A program that falls back on an older checkpoint then does so everywhere.
device::Messages agree(Engine& engine, std::string_view doing,
                       const std::function<void(device::Packer&)>& work);

/// The lowest rank whose message is not rank 0's, or 0 if there is none.
[[nodiscard]] std::ptrdiff_t first_to_differ(const device::Messages& messages);

}  // namespace spillway::runtime::checkpoint
