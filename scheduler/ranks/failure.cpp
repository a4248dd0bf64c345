#include "scheduler/ranks/failure.hpp"

#include <fmt/core.h>

#include <cstdint>

namespace spillway::scheduler {
namespace {

enum class Kind : std::uint8_t { none, shape, argument, numeric, remote };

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
  } catch (const RemoteError&) {
    return Kind::remote;
  } catch (...) {
    return Kind::none;
  }
}

}  // namespace

void put_failure(device::Packer& to, const std::exception_ptr& error, int rank) {
  const Kind kind = error ? kind_of(error) : Kind::none;
  if (kind == Kind::none) return put_remote_failure(to, error, rank, "");
  to.put(kind).put_text(describe(error));
}

void put_remote_failure(device::Packer& to, const std::exception_ptr& error, int rank,
                        std::string_view where) {
  to.put(error ? Kind::remote : Kind::none);
  if (error) to.put_text(fmt::format("rank {} failed{}: {}", rank, where, describe(error)));
}

std::exception_ptr get_failure(device::Unpacker& from) {
  switch (from.get<Kind>()) {
    case Kind::none: return nullptr;
    case Kind::shape: return std::make_exception_ptr(ShapeError{from.get_text()});
    case Kind::argument: return std::make_exception_ptr(ArgumentError{from.get_text()});
    case Kind::numeric: return std::make_exception_ptr(NumericError{from.get_text()});
    default: return std::make_exception_ptr(RemoteError{from.get_text()});
  }
}

void throw_any_failure(std::vector<device::Message>& messages, const std::exception_ptr& own) {
  if (own) std::rethrow_exception(own);
  for (device::Message& message : messages) {
    device::Unpacker its(message);
    if (const auto error = get_failure(its)) std::rethrow_exception(error);
    message.erase(message.begin(), message.begin() + sizeof(Kind));
  }
}

}  // namespace spillway::scheduler
