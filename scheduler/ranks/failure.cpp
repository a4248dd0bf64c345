#include "scheduler/ranks/failure.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>

namespace spillway::scheduler {
namespace {

enum class Kind : std::uint8_t { none, shape, argument, numeric, conflict, remote, relayed };

/// The failures that belong to one rank.
enum class Fault : std::uint8_t { memory, device, file };

/// A fault on its way through other ranks. A value may pass through several before it is read on
/// the rank that failed, which must see the original.
struct Relayed : RemoteError {
  Relayed(int rank, Fault type, const std::string& text)
      : RemoteError(fmt::format("rank {} failed: {}{}", rank,
                                type == Fault::memory ? "OutOfMemory: " : "", text)),
        origin(rank),
        fault(type),
        cause(text) {}

  int origin;
  Fault fault;
  std::string cause;
};

std::optional<Relayed> relayed(const std::exception_ptr& error, int rank) {
  try {
    std::rethrow_exception(error);
  } catch (const Relayed& caught) {
    return caught;
  } catch (const OutOfMemory& caught) {
    return Relayed(rank, Fault::memory, caught.what());
  } catch (const DeviceError& caught) {
    return Relayed(rank, Fault::device, caught.what());
  } catch (const FileError& caught) {
    return Relayed(rank, Fault::file, caught.what());
  } catch (...) {
    return std::nullopt;
  }
}

std::exception_ptr get_relayed(device::Unpacker& from, int rank) {
  const auto origin = from.get<int>();
  const auto fault = from.get<Fault>();
  const std::string cause = from.get_text();
  if (origin != rank) return std::make_exception_ptr(Relayed(origin, fault, cause));
  switch (fault) {
    case Fault::memory: return std::make_exception_ptr(OutOfMemory{cause});
    case Fault::device: return std::make_exception_ptr(DeviceError{cause});
    default: return std::make_exception_ptr(FileError{cause});
  }
}

std::string describe(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const OutOfMemory& caught) {
    return fmt::format("OutOfMemory: {}", caught.what());
  } catch (const std::exception& caught) {
    return caught.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

Kind kind_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const ShapeError&) {
    return Kind::shape;
  } catch (const ArgumentError&) {
    return Kind::argument;
  } catch (const NumericError&) {
    return Kind::numeric;
  } catch (const ConflictError&) {
    return Kind::conflict;
  } catch (const RemoteError&) {
    return Kind::remote;
  } catch (...) {
    return Kind::none;
  }
}

}  // namespace

void put_failure(device::Packer& to, const std::exception_ptr& error, int rank) {
  if (const auto its = error ? relayed(error, rank) : std::nullopt) {
    to.put(Kind::relayed).put(its->origin).put(its->fault).put_text(its->cause);
    return;
  }
  const Kind kind = error ? kind_of(error) : Kind::none;
  if (kind == Kind::none) return put_remote_failure(to, error, rank, "");
  to.put(kind).put_text(describe(error));
}

void put_remote_failure(device::Packer& to, const std::exception_ptr& error, int rank,
                        std::string_view where) {
  if (!error) {
    to.put(Kind::none);
    return;
  }
  to.put(kind_of(error) == Kind::conflict ? Kind::conflict : Kind::remote);
  to.put_text(fmt::format("rank {} failed{}: {}", rank, where, describe(error)));
}

std::exception_ptr get_failure(device::Unpacker& from, int rank) {
  switch (from.get<Kind>()) {
    case Kind::none: return nullptr;
    case Kind::shape: return std::make_exception_ptr(ShapeError{from.get_text()});
    case Kind::argument: return std::make_exception_ptr(ArgumentError{from.get_text()});
    case Kind::numeric: return std::make_exception_ptr(NumericError{from.get_text()});
    case Kind::conflict: return std::make_exception_ptr(ConflictError{from.get_text()});
    case Kind::relayed: return get_relayed(from, rank);
    default: return std::make_exception_ptr(RemoteError{from.get_text()});
  }
}

void throw_any_failure(device::Messages& messages, const std::exception_ptr& own, int rank) {
  if (own) std::rethrow_exception(own);
  for (const auto message : messages) {
    if (device::Unpacker(message).get<Kind>() == Kind::none) continue;
    device::Unpacker its(message);
    std::rethrow_exception(get_failure(its, rank));
  }
  messages.skip(sizeof(Kind));
}

}  // namespace spillway::scheduler
