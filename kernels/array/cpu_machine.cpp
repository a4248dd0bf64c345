#include "kernels/machine/cpu_machine.hpp"

#include "kernels/array/algorithms.hpp"
#include "kernels/array/calls.hpp"
#include "kernels/cpu/cpu_kernel.hpp"

namespace spillway::kernels::array {
namespace {

struct Machine : CpuMachine {
  template <class T>
  static void sum_chunks(const GroupJob<T>& job) {
    in_parallel(0, job.chunks, 1, [&](Index first, Index last) {
      for (Index chunk = first; chunk < last; ++chunk) sum_chunk(job, chunk);
    });
  }

  template <class T>
  static void add_chunks(const GroupJob<T>& job, Running<T>* to) {
    const Index cells = job.group_count * job.length;
    in_parallel(0, cells, 4096, [&](Index first, Index last) {
      std::copy(job.tables + first, job.tables + last, to + first);
      for (Index chunk = 1; chunk < job.chunks; ++chunk) {
        const Running<T>* table = job.tables + chunk * cells;
        for (Index i = first; i < last; ++i) to[i] = apply<Operation::add>(to[i], table[i]);
      }
    });
  }

  template <class T>
  static void sum_chunk(const GroupJob<T>& job, Index chunk) {
    using S = Running<T>;
    S* table = job.tables + chunk * job.group_count * job.length;
    std::fill_n(table, job.group_count * job.length, S{0});
    const Index end = std::min(job.lines, (chunk + 1) * job.chunk_lines);
    for (Index line = chunk * job.chunk_lines; line < end; ++line) {
      S* sums = table + job.groups(line, 0) * job.length;
      for (Index i = 0; i < job.length; ++i) {
        sums[i] = apply<Operation::add, S>(sums[i], job.from(line, i));
      }
    }
  }
};

void run_on_cores(const Launch& job) {
  Machine machine;
  run_any(machine, job);
}

}  // namespace

std::shared_ptr<const device::Kernel> make_cpu_kernel(std::string_view name) {
  return std::make_shared<cpu::FunctionKernel>(name, run_on_cores);
}

}  // namespace spillway::kernels::array
