// How an exception crosses to another rank.
#pragma once

#include <exception>

#include "device/failure.hpp"
#include "device/ranks/message.hpp"

namespace spillway::scheduler {

using device::failure_in;

/// An error that follows from the data alone keeps its type, since every rank would have met it.
/// Any other becomes a `RemoteError` that names `rank`, until it comes back there. `error` may be
/// null.
void put_failure(device::Packer& to, const std::exception_ptr& error, int rank);

/// The same, but as a `RemoteError` unless it is a `ConflictError`, which is the whole loop's.
/// `where` follows the rank in its text.
void put_remote_failure(device::Packer& to, const std::exception_ptr& error, int rank,
                        std::string_view where);

/// `rank` is the one that receives it.
[[nodiscard]] std::exception_ptr get_failure(device::Unpacker& from, int rank);

/// Each message starts with a failure or with none, which this removes.
/// @throws `own` if it is set, else the failure of the first rank that has one.
void throw_any_failure(device::Messages& messages, const std::exception_ptr& own, int rank);

}  // namespace spillway::scheduler
