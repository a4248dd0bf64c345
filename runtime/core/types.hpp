// The names that every part of the runtime uses.
#pragma once

#include <memory>
#include <spillway/detail/untyped.hpp>
#include <vector>

#include "kernels/types/elements.hpp"
#include "scheduler/block.hpp"

namespace spillway::runtime {

using detail::cols;
using detail::ElementType;
using detail::Engine;
using detail::Handle;
using detail::Node;
using detail::Operation;
using detail::Reduction;
using detail::rows;
using kernels::size_of;
using scheduler::BlockPtr;

using EnginePtr = std::shared_ptr<Engine>;

/// The blocks of a value whose tasks have been submitted, in its layout's order.
using Blocks = std::vector<BlockPtr>;
using BlocksPtr = std::shared_ptr<const Blocks>;

}  // namespace spillway::runtime
