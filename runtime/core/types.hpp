// The names that every part of the runtime uses.
#pragma once

#include <memory>
#include <spillway/detail/untyped.hpp>
#include <vector>

#include "kernels/types/elements.hpp"
#include "scheduler/block_table.hpp"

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
using scheduler::BlockTable;

using EnginePtr = std::shared_ptr<Engine>;

using Blocks = std::vector<BlockPtr>;
/// Those of a value whose tasks have been submitted.
using BlocksPtr = std::shared_ptr<const BlockTable>;

}  // namespace spillway::runtime
