// Arrays from and to anything that can be sliced, in host memory that does not grow with them.
//
// A box has up to 2^22 cells, or those of one block. Callbacks run on the calling thread, and must
// not compute or read arrays. What one throws leaves the call as it is. Under mpirun all ranks make
// the call, and if a callback throws on one, the call throws on all.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <spillway/array/array.hpp>
#include <spillway/array/box.hpp>

namespace spillway {

/// Fills `cells` with those of the box, in row-major order. A `bool` is true unless its byte is 0.
using BoxReader = std::function<void(const ArrayBox& box, std::span<std::byte> cells)>;
/// Gets the box's cells in row-major order. They last until it returns.
using BoxWriter = std::function<void(const ArrayBox& box, std::span<const std::byte> cells)>;

/// Asks once for every cell, each rank for those of its own blocks, and stores them in whichever
/// tier has room. Boxes come in ascending order. A last axis that is too long for a block is cut,
/// and they then come tile by tile, along it first.
/// @throws ShapeError as `zeros` does. OutOfMemory if no tier has room.
[[nodiscard]] SPILLWAY_API Array from_boxes(Runtime& owner, const Shape& shape, DType type,
                                            const BoxReader& read);

/// Whose callback gets the cells.
enum class BoxReceivers : unsigned char {
  first_rank,  ///< Rank 0's gets all. Each box starts where the last ended, in row-major order.
  every_rank   ///< Each rank's gets a part, in the order of `from_boxes`. Stored cells stay put.
};

/// Shows every cell once. Pending work is done a part at a time, and its result is not kept.
/// @throws the array's own failure, perhaps after some boxes.
SPILLWAY_API void to_boxes(const Array& array, const BoxWriter& write,
                           BoxReceivers receivers = BoxReceivers::first_rank);

}  // namespace spillway
