// Makes the library's calls to the system fail. The linker's --wrap puts the functions of this
// folder in their way, so the library has no hooks for it.
#pragma once

#include <cstdint>

namespace spillway::test {

enum class Call {
  none,
  map_pages,    ///< Slabs and staging buffers, on the host and on CPU devices.
  cpu_work,     ///< A copy, kernel or wait on a CPU stream, which then stays failed.
  cpu_copy,     ///< It is refused at the call.
  disk_write,   ///< The disk is full.
  disk_read,    ///< It reports an error.
  disk_damage,  ///< It reads other bytes than were written, and reports nothing.
  gpu_malloc,
  gpu_pin,
  gpu_copy,  ///< Or a fill with zeros.
  gpu_launch,
  mpi
};

struct Fault {
  Call call = Call::none;
  bool lasting = false;  ///< Every later call fails too.
};

/// Counts calls of one kind from 1, on all threads, and fails the `nth`. With 0 it only counts.
void arm(Fault fault, std::int64_t nth);
/// Returns the number of calls since `arm`.
std::int64_t disarm();

/// For the wrappers: counts a call, and says whether it is to fail.
[[nodiscard]] bool strikes(Call call);
/// For the wrappers: counts a mapping, a GPU allocation or a pinning as made (1) or undone (-1).
void count_held(int change);
[[nodiscard]] std::int64_t held_allocations();

/// The library's own threads, which are those that name themselves. TBB, OpenBLAS and CUDA start
/// theirs when they please, and those inherit the name of the thread that called them.
[[nodiscard]] std::int64_t running_threads();

/// Limits `Call::mpi` to the function of this name, which must stay valid.
void choose_mpi_function(const char* name);

}  // namespace spillway::test
