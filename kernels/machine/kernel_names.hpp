// A problem says what reports call its kernel: by a static `kernel_name`, or by static
// `kernel_names` and a `kernel_index()` into them.
#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <type_traits>

#include "device/kernel.hpp"

namespace spillway::kernels {

template <class Problem, class = void>
struct KernelNames {
  static constexpr std::array<std::string_view, 1> all{Problem::kernel_name};
  static std::size_t index(const Problem& /*problem*/) { return 0; }
};

template <class Problem>
struct KernelNames<Problem, std::void_t<decltype(Problem::kernel_names)>> {
  static constexpr auto all = Problem::kernel_names;
  static std::size_t index(const Problem& problem) { return problem.kernel_index(); }
};

/// A kernel for each of a problem's names, since work is batched and reported by kernel.
template <class Problem>
class KernelSet {
 public:
  /// Each is a `Made` from its name and `extras`.
  template <class Made, class... Extras>
  static KernelSet of(const Extras&... extras) {
    KernelSet set;
    for (std::size_t i = 0; i < Names::all.size(); ++i) {
      set.kernels_[i] = std::make_shared<Made>(Names::all[i], extras...);
    }
    return set;
  }

  const std::shared_ptr<const device::Kernel>& operator[](const Problem& problem) const {
    return kernels_.at(Names::index(problem));
  }

 private:
  using Names = KernelNames<Problem>;

  std::array<std::shared_ptr<const device::Kernel>, Names::all.size()> kernels_;
};

}  // namespace spillway::kernels
