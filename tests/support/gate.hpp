#pragma once

#include <future>

#include "device/stream.hpp"

namespace spillway::test {

/// Holds up the work that is queued on a stream after it, until it opens or dies. It also opens by
/// itself after a long while, so that a call which wrongly waits fails its test and does not hang.
class Gate {
 public:
  explicit Gate(device::Stream& stream);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate();

  void open();

 private:
  device::Stream* stream_;
  std::promise<void> opener_;
  std::future<void> opened_ = opener_.get_future();
  bool is_open_ = false;
};

}  // namespace spillway::test
