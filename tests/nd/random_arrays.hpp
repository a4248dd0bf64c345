// Seeded programs on arrays, with the reference's results. They know nothing of a runtime's
// options.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/nd/random_reference.hpp"

namespace spillway::test::arrays {

using host::HostArray;
/// A value's number in its program.
using Id = std::size_t;

/// What a step gets. Each operand can be taken once.
template <class Cells, class Either>
struct OperandsOf {
  [[nodiscard]] Either either(std::size_t i) { return std::move(list.at(i)); }
  [[nodiscard]] Cells operator[](std::size_t i) { return std::move(variable(i)); }
  [[nodiscard]] Cells& variable(std::size_t i) {
    if constexpr (std::same_as<Cells, Either>) {
      return list.at(i);
    } else {
      return list.at(i).array;
    }
  }
  [[nodiscard]] std::vector<Cells> from(std::size_t first) {
    std::vector<Cells> rest;
    for (std::size_t i = first; i < list.size(); ++i) rest.push_back((*this)[i]);
    return rest;
  }

  std::vector<Either> list{};
  Runtime* owner = nullptr;
};
using Operands = OperandsOf<Array, ArrayOrScalar>;
using HostOperands = OperandsOf<HostArray, HostArray>;

/// What a step gives.
template <class Cells>
struct Several {
  // NOLINTBEGIN(google-explicit-constructor): a step may return either
  Several(Cells one) { list.push_back(std::move(one)); }
  Several(std::vector<Cells> many) : list(std::move(many)) {}
  // NOLINTEND(google-explicit-constructor)

  std::vector<Cells> list;
};
using LibraryCall = std::function<Several<Array>(Operands&)>;
using HostCall = std::function<Several<HostArray>(HostOperands&)>;

struct Step {
  std::string name, settings;
  std::vector<Id> operands;
  LibraryCall call;
  /// It assigns to its first operand. If it is refused, its result is that variable.
  bool assigns = false;
  std::string refusal{};  ///< The error that the call must throw, if any.
  std::vector<Id> results{};
  bool is_evaluated = false;
};

struct Value {
  HostArray wanted;
  std::optional<Scalar> number{};
  bool is_kept = false;  ///< To the end, where it is read. The others are dropped once used.
};

struct Read {
  DType type;
  Shape shape;
  std::vector<std::byte> bytes;

  [[nodiscard]] std::vector<Cell> cells() const;
  bool operator==(const Read&) const = default;
};
using Reads = std::map<Id, Read>;

/// Any run of so many seeds has every kind of step.
inline constexpr std::uint64_t seeds_for_every_kind = 12;

struct Program {
  /// Reads the values that are kept, or else each as soon as it is made, which leaves little to
  /// fuse. @throws std::runtime_error if a call fails other than as it must.
  [[nodiscard]] Reads run(Runtime& owner, bool reads_every_step = false) const;
  /// Names the first value that the reference does not allow.
  [[nodiscard]] testing::AssertionResult check(const Reads& reads) const;
  /// The seed, and a line for each step.
  [[nodiscard]] std::string listing() const;

  Seed seed{};
  std::vector<Step> steps{};
  std::vector<Value> values{};
};

[[nodiscard]] Program draw_program(Seed seed);

/// Runs an action. Returns "ShapeError" or "ArgumentError" if it throws one, and otherwise "".
[[nodiscard]] std::string refusal_of(const std::function<void()>& action);

}  // namespace spillway::test::arrays
