// What the budgets have room for. That decides only whether a kept value is stored or made again,
// which changes no bits. Where the runtime spans ranks, all make these calls together.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/core/engine.hpp"
#include "runtime/graph/node.hpp"

namespace spillway::runtime {

/// Of all ranks, or of this one if its thread works alone.
const Capacity& capacity_of(const Engine& engine);

/// @throws OutOfMemory, naming the size and the budgets, if all tiers together could not hold a
/// value even if `shared_bytes` of it were those of others.
void check_capacity(const Engine& engine, std::string_view operation, std::size_t size_bytes,
                    std::size_t shared_bytes = 0);

/// About how much is in use, for a decision about `size_bytes` more. Ranks take the time to agree
/// on it only if that is a fair share of their capacity, and count nothing otherwise.
std::size_t held_bytes(Engine& engine, std::size_t size_bytes);

/// The most that may be stored only to save time, beside `used_bytes` of other values.
/// `can_give_up` if it would have a fallback. `may_spill` if it is dear enough to keep off the
/// devices.
std::size_t room_beside(const Engine& engine, std::size_t used_bytes, bool can_give_up,
                        bool may_spill);

/// Notes a node that has a fallback.
void note_optional(const std::shared_ptr<Node>& node);
/// Has such nodes give up their blocks, the oldest first, until `size_bytes` more would fit with
/// room to spare. Returns whether any did.
bool make_room(Engine& engine, std::size_t size_bytes);

/// Notes a node that has a recipe.
void note_unstored(const std::shared_ptr<Node>& node, const Recipe& recipe);
/// Those whose recipes have come to keep alive as much as storing them would take.
std::vector<Handle> cheaper_to_store(Engine& engine);

}  // namespace spillway::runtime
