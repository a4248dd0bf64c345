// Running a program, and checking what it reads.
#include "tests/nd/random_arrays.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "tests/support/bit_log.hpp"

namespace spillway::test::arrays {
namespace {

std::string heading(const Shape& shape, DType type) {
  return fmt::format("({}) {}", fmt::join(shape, ", "), host::facts(type).name);
}

std::string line_of(const Step& step, const std::vector<Value>& values) {
  std::vector<std::string> arguments;
  for (const Id id : step.operands) {
    const auto text = [](auto number) { return fmt::format("{:#}", number); };
    arguments.push_back(values[id].number ? std::visit(text, values[id].number->value)
                                          : fmt::format("v{}", id));
  }
  if (!step.settings.empty()) arguments.push_back(step.settings);
  std::string line =
      fmt::format("{}({}) -> {}", step.name, fmt::join(arguments, ", "), step.refusal);
  for (const Id id : step.results) {
    line += fmt::format(" v{}: {}{}", id, heading(values[id].wanted.shape, values[id].wanted.type),
                        values[id].is_kept ? ", kept" : "");
  }
  return line + (step.is_evaluated ? ", evaluated" : "");
}

Read read_of(const Array& array) {
  Read read{array.dtype(), array.shape(), {}};
  read.bytes.resize(array.size() * host::facts(read.type).bits / 8);
  array.copy_bytes_to(read.bytes);
  log_bits(read.bytes);
  return read;
}

std::vector<Array> results_of(const Step& step, Operands& operands) {
  if (step.refusal.empty()) return step.call(operands).list;
  if (refusal_of([&] { step.call(operands); }) != step.refusal) {
    throw std::runtime_error("it was not refused so");
  }
  return step.assigns ? std::vector{operands[0]} : std::vector<Array>{};
}

}  // namespace

std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const ShapeError&) {
    return "ShapeError";
  } catch (const ArgumentError&) {
    return "ArgumentError";
  }
  return {};
}

std::vector<Cell> Read::cells() const {
  std::vector<Cell> list;
  for (std::size_t i = 0; i < bytes.size(); i += host::facts(type).bits / 8) {
    list.push_back(host::cell_from(&bytes[i], type));
  }
  return list;
}

Reads Program::run(Runtime& owner, bool reads_every_step) const {
  std::vector<int> uses(values.size());
  for (const Step& step : steps) {
    for (const Id id : step.operands) ++uses[id];
  }
  std::vector<Array> held(values.size());
  Reads reads;
  for (const Step& step : steps) {
    Operands operands{.owner = &owner};
    for (const Id id : step.operands) {
      const Value& value = values[id];
      operands.list.push_back(value.number ? ArrayOrScalar(*value.number) : held[id]);
      if (--uses[id] == 0 && !value.is_kept) held[id] = {};
    }
    try {
      const std::vector<Array> results = results_of(step, operands);
      if (results.size() != step.results.size()) throw std::runtime_error("other results");
      operands.list.clear();
      if (step.is_evaluated) eval(results);
      for (std::size_t i = 0; i < results.size(); ++i) {
        held[step.results[i]] = results[i];
        if (reads_every_step) reads[step.results[i]] = read_of(results[i]);
      }
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format("{}: {}", line_of(step, values), error.what()));
    }
  }
  for (Id id = values.size(); id-- > 0 && !reads_every_step;) {
    if (values[id].is_kept) reads[id] = read_of(std::exchange(held[id], {}));
  }
  return reads;
}

testing::AssertionResult Program::check(const Reads& reads) const {
  for (const auto& [id, read] : reads) {
    const HostArray& wanted = values[id].wanted;
    if (read.type != wanted.type || read.shape != wanted.shape) {
      return testing::AssertionFailure() << "v" << id << " is " << heading(read.shape, read.type);
    }
    const std::vector<Cell> cells = read.cells();
    for (Index i = 0; i < wanted.size(); ++i) {
      if (wanted.allows(i, cells[i])) continue;
      return testing::AssertionFailure()
             << fmt::format("cell {} of v{} is {}, not {}{}", i, id, cells[i], wanted.cells[i],
                            wanted.is_exact() ? "" : fmt::format(" to {}", wanted.highs[i]));
    }
  }
  return testing::AssertionSuccess();
}

std::string Program::listing() const {
  std::string text = fmt::format("seed {}\n", seed.value);
  for (const Step& step : steps) text += "  " + line_of(step, values) + '\n';
  return text;
}

}  // namespace spillway::test::arrays
