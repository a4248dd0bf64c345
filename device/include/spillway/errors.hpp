// Shapes and arguments are checked at the call. A later failure belongs to its value and to what
// is computed from it: reading those throws, and other values are unharmed.
#pragma once

#include <spillway/export.hpp>
#include <stdexcept>

namespace spillway {

/// The base of every error that Spillway raises.
struct SPILLWAY_API Error : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Extents that disagree, or a range out of bounds.
struct SPILLWAY_API ShapeError : Error {
  using Error::Error;
};

/// Any other bad argument or setting.
struct SPILLWAY_API ArgumentError : Error {
  using Error::Error;
};

/// A singular, indefinite or non-finite operand, or a method that did not converge.
struct SPILLWAY_API NumericError : Error {
  using Error::Error;
};

/// A request that the budgets cannot hold. The message gives the figures.
struct SPILLWAY_API OutOfMemory : Error {
  using Error::Error;
};

/// A file that cannot be opened or understood.
struct SPILLWAY_API FileError : Error {
  using Error::Error;
};

/// A failed call to a driver or a vendor library. The message names the call.
struct SPILLWAY_API DeviceError : Error {
  using Error::Error;
};

/// Two iterations of a `parfor` changed the same cell or matrix; the message names both. Or, on
/// several ranks, one changed a matrix from outside the loop.
struct SPILLWAY_API ConflictError : Error {
  using Error::Error;
};

/// Another rank failed or left the program's path. The message names it.
struct SPILLWAY_API RemoteError : Error {
  using Error::Error;
};

}  // namespace spillway
