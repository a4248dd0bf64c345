// Finds the kernel for a problem by the problem's C++ type.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <spillway/detail/operations.hpp>
#include <typeinfo>
#include <utility>
#include <vector>

#include "device/kernel.hpp"

namespace spillway::kernels {

using detail::ElementType;

template <class Arguments>
device::Call make_call(std::shared_ptr<const device::Kernel> kernel, Arguments arguments,
                       std::size_t scratch_bytes = 0) {
  return {std::move(kernel), std::make_shared<const Arguments>(std::move(arguments)),
          scratch_bytes};
}

/// A problem that does not itself say what its cells are, with their type.
template <class Problem>
struct Typed {
  ElementType type;
  Problem problem;
};

/// It is filled once, by one thread. After that any thread may use it, without a lock.
class Registry {
 public:
  /// Chooses a problem's kernel and sizes its scratch. Any thread may call it.
  template <class Problem>
  using Entry = std::function<device::Call(Problem)>;

  template <class Problem>
  void add(Entry<Problem> entry) {
    insert(index_of<Problem>(), typeid(Problem),
           std::make_shared<Entry<Problem>>(std::move(entry)));
  }

  /// For a kernel that takes every such problem, and needs no scratch.
  template <class Problem>
  void add(const std::shared_ptr<const device::Kernel>& kernel) {
    add<Problem>([kernel](Problem problem) { return make_call(kernel, std::move(problem)); });
  }

  /// Which kernel it names, and so the order of its sums, depends on the problem alone.
  /// @throws DeviceError if there is none for this kind of problem.
  template <class Problem>
  [[nodiscard]] device::Call call(Problem problem) const {
    const std::size_t index = index_of<Problem>();
    if (index >= entries_.size() || !entries_[index]) refuse(typeid(Problem));
    return (*static_cast<const Entry<Problem>*>(entries_[index].get()))(std::move(problem));
  }

  template <class Problem>
  [[nodiscard]] device::Call call(ElementType type, Problem problem) const {
    return call(Typed<Problem>{type, std::move(problem)});
  }

 private:
  /// Kinds of problem are numbered as the process first meets them.
  template <class Problem>
  static std::size_t index_of() {
    static const std::size_t index = next_index();
    return index;
  }
  static std::size_t next_index();

  void insert(std::size_t index, const std::type_info& problem, std::shared_ptr<const void> entry);
  [[noreturn]] static void refuse(const std::type_info& problem);

  std::vector<std::shared_ptr<const void>> entries_;
};

}  // namespace spillway::kernels
