// What every caller of OpenBLAS needs.
#pragma once

#include <semaphore>

namespace spillway::kernels::cpu {

/// Held around each call. OpenBLAS ends the process when it has more callers than buffers.
class BlasTurn {
 public:
  BlasTurn() { turns().acquire(); }
  BlasTurn(const BlasTurn&) = delete;
  BlasTurn& operator=(const BlasTurn&) = delete;
  ~BlasTurn() { turns().release(); }

 private:
  static std::counting_semaphore<>& turns() {
    static std::counting_semaphore<> semaphore(64);
    return semaphore;
  }
};

}  // namespace spillway::kernels::cpu
