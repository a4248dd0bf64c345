// What every caller of OpenBLAS needs.
#pragma once

#include <string_view>

namespace spillway::kernels::cpu {

/// OpenBLAS's, with the processor that it has chosen kernels for.
std::string_view blas_version();

/// Keeps OpenBLAS to one thread while any lives, since the kernels spread its calls over the cores
/// themselves. The setting is the whole process's, so the last gives the program's own back.
class BlasSession {
 public:
  /// @throws OutOfMemory if there is no room for one of OpenBLAS's buffers.
  BlasSession();
  BlasSession(const BlasSession&) = delete;
  BlasSession& operator=(const BlasSession&) = delete;
  ~BlasSession();
};

/// Held around each call, and never while waiting for another thread. There is a turn for each
/// buffer that OpenBLAS has made: one that it cannot make, it tries for without end.
class BlasTurn {
 public:
  BlasTurn();
  BlasTurn(const BlasTurn&) = delete;
  BlasTurn& operator=(const BlasTurn&) = delete;
  ~BlasTurn();

 private:
  int own_threads_ = 1;  ///< What this thread had asked of OpenMP.
};

}  // namespace spillway::kernels::cpu
