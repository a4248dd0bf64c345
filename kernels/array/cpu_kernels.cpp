#include "kernels/array/cpu_picks.hpp"
#include "kernels/array/cpu_scans.hpp"
#include "kernels/array/group_job.hpp"
#include "kernels/array/kernels.hpp"
#include "kernels/families.hpp"
#include "kernels/machine/cpu_machine.hpp"

namespace spillway::kernels::array {

void add_cpu_kernels(Registry& registry) {
  add_kernels<CpuMachine>(registry);
  add_kernel<CpuMachine, PickLines, Takes::bits>(registry);
  add_group_sums(registry, make_cpu_group_sums());
}

}  // namespace spillway::kernels::array
