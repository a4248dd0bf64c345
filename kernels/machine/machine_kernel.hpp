// Registers an algorithm that is written over a `Machine`. In its problem's namespace it has
//   template <class T, class Machine> void run(Machine&, const Problem&, const Launch&);
// and, if it needs scratch, one of
//   std::size_t scratch_bytes(const Problem&);
//   std::size_t scratch_bytes(const Problem&, ElementType);
#pragma once

#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/machine/kernel_names.hpp"
#include "kernels/machine/machine.hpp"
#include "kernels/registry.hpp"

namespace spillway::kernels {

/// The types for which an algorithm is compiled. One that only moves cells takes the `bits` of any.
enum class Takes : unsigned char { working_cells, real_cells, bits };

template <class Machine>
class MachineKernel final : public device::Kernel {
 public:
  using Run = void (*)(Machine&, const Launch&);

  MachineKernel(std::string_view name, Run run_one) : name_(name), run_(run_one) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::size_t batch_limit() const override { return Machine::batch_limit; }
  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    Machine::queue(stream, std::move(batch), run_, name_);
  }

 private:
  std::string_view name_;
  Run run_;
};

namespace algorithm {

/// Before C++20, `run<T>(...)` finds a problem's own only if some template has that name.
template <class T>
void run() = delete;

template <class Problem>
std::size_t scratch_bytes(const Problem& /*problem*/) {
  return 0;
}
template <class Problem>
std::size_t scratch_bytes(const Problem& problem, ElementType /*type*/) {
  return scratch_bytes(problem);
}

/// What a problem's calls carry: the problem, with a `type` if it has none.
template <class Problem, class = void>
struct Carried {
  using Arguments = Typed<Problem>;
  static const Problem* problem_in(const Arguments* arguments) { return &arguments->problem; }
};
template <class Problem>
struct Carried<Problem, std::void_t<decltype(Problem::type)>> {
  using Arguments = Problem;
  static const Problem* problem_in(const Arguments* arguments) { return arguments; }
};

template <class Problem>
std::size_t scratch_bytes_for(const Problem& problem, ElementType type) {
  return scratch_bytes(problem, type);
}

template <class Machine, class Problem, Takes Types>
void run_typed(Machine& machine, const Launch& job) {
  const auto& arguments = job.arguments_as<typename Carried<Problem>::Arguments>();
  const Problem& problem = *Carried<Problem>::problem_in(&arguments);
  const auto visit = [&](auto cell) { run<decltype(cell)>(machine, problem, job); };
  if constexpr (Types == Takes::real_cells) {
    with_real_type(arguments.type, visit);
  } else if constexpr (Types == Takes::bits) {
    with_bits(arguments.type, visit);
  } else {
    with_type(arguments.type, visit);
  }
}

}  // namespace algorithm

template <class Machine, class Problem, Takes Types>
KernelSet<Problem> machine_kernels() {
  const typename MachineKernel<Machine>::Run run_one =
      algorithm::run_typed<Machine, Problem, Types>;
  return KernelSet<Problem>::template of<MachineKernel<Machine>>(run_one);
}

template <class Machine, class Problem, Takes Types = Takes::working_cells>
void add_kernel(Registry& registry) {
  using Carried = algorithm::Carried<Problem>;
  using Arguments = typename Carried::Arguments;
  const auto kernels = machine_kernels<Machine, Problem, Types>();
  registry.add<Arguments>([kernels](Arguments arguments) {
    const Problem& problem = *Carried::problem_in(&arguments);
    const std::size_t size_bytes = algorithm::scratch_bytes_for(problem, arguments.type);
    const auto& kernel = kernels[problem];
    return make_call(kernel, std::move(arguments), size_bytes);
  });
}

}  // namespace spillway::kernels
