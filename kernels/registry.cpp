#include "kernels/registry.hpp"

#include <cxxabi.h>

#include <atomic>
#include <cstdlib>
#include <spillway/errors.hpp>
#include <stdexcept>
#include <string>

namespace spillway::kernels {
namespace {

std::string spelling_of(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : type.name();
}

}  // namespace

std::size_t Registry::next_index() {
  static std::atomic<std::size_t> count{0};
  return count++;
}

void Registry::insert(std::size_t index, const std::type_info& problem,
                      std::shared_ptr<const void> entry) {
  if (index >= entries_.size()) entries_.resize(index + 1);
  if (entries_[index]) throw std::logic_error{spelling_of(problem) + " is registered twice"};
  entries_[index] = std::move(entry);
}

void Registry::refuse(const std::type_info& problem) {
  throw DeviceError{"no kernel is registered for " + spelling_of(problem)};
}

}  // namespace spillway::kernels
