#pragma once

#include <cstdint>

namespace spillway::scheduler {

/// The first byte of a call to another rank.
enum class Request : std::uint8_t {
  take_iterations,
  stop_loop,
  read_block,
  borrow,
  write_loan,
  read_loan,
  end_loan
};

}  // namespace spillway::scheduler
