#include "kernels/machine/cpu_machine.hpp"

#include "kernels/array/algorithms.hpp"
#include "kernels/array/calls.hpp"
#include "kernels/cpu/cpu_kernel.hpp"

namespace spillway::kernels::array {
namespace {

void run_on_cores(const Launch& job) {
  CpuMachine machine;
  run_any(machine, job);
}

}  // namespace

std::shared_ptr<const device::Kernel> make_cpu_kernel(std::string_view name) {
  return std::make_shared<cpu::FunctionKernel>(name, run_on_cores);
}

}  // namespace spillway::kernels::array
