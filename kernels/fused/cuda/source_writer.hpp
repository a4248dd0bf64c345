#pragma once

#include <fmt/format.h>

#include <functional>
#include <iterator>
#include <string>

#include "kernels/fused/program.hpp"

namespace spillway::kernels::cuda {

/// Writes a program as CUDA source, in which `form.scalars` holds its scalars.
class SourceWriter {
 protected:
  explicit SourceWriter(const Program& program) : program_(program) {}

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * depth_, ' ');
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    text_ += '\n';
  }
  /// A line that ends by opening a brace.
  template <class... Args>
  void open(fmt::format_string<Args...> format, Args&&... args) {
    line("{} {{", fmt::format(format, std::forward<Args>(args)...));
    ++depth_;
  }
  void close_brace() {
    --depth_;
    line("}}");
  }
  [[nodiscard]] std::string take_text() { return std::move(text_); }

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] const Instruction& step(ValueId value) const {
    return program_.instructions[value];
  }

  static std::string scalar(std::string_view type, int slot) {
    return fmt::format("from_bits<{}>(form.scalars[{}])", type, slot);
  }
  static std::string divisor(Reduction reduction, int slot) {
    return has_divisor(reduction) ? scalar("double", slot) : "1.0";
  }
  [[nodiscard]] std::string reducer(Reduction reduction, ValueId value) const {
    return fmt::format("Reducer<Reduction::{}, {}>", name_of(reduction), name_of(step(value).type));
  }
  /// One cell of a `Code::map`, from the text of one cell of each operand.
  static std::string mapped(const Instruction& value,
                            const std::function<std::string(ValueId)>& cell) {
    const std::string_view type = name_of(value.type);
    std::string operands = cell(value.operands[0]);
    for (int i = 1; i < arity(value.operation); ++i) operands += ", " + cell(value.operands.at(i));
    if (value.operation == Operation::cast) return fmt::format("convert<{}>({})", type, operands);
    return fmt::format("{}<Operation::{}, {}>({})", is_random(value.operation) ? "draw" : "apply",
                       name_of(value.operation), type, operands);
  }
  /// Declares `adjust<slot>` for each product: see `Unadjusted`. `input` gives the text of one.
  void declare_adjustments(const std::function<std::string(int)>& input) {
    for (const Instruction& product : program_.instructions) {
      if (product.code != Code::product) continue;
      const auto work = program_.adjustments.find(product.slot);
      if (work == program_.adjustments.end()) {
        line("const Unadjusted adjust{};", product.slot);
        continue;
      }
      open("const auto adjust{} = [&]({} cell, int row, int k)", product.slot,
           name_of(product.type));
      const auto name = [](ValueId value) { return fmt::format("u{}", value); };
      for (ValueId i = 0; const Instruction& its : work->second) {
        const std::string_view type = name_of(its.type);
        line("const {} {} = {};", type, name(i++),
             its.code == Code::map      ? mapped(its, name)
             : its.code == Code::spread ? name(its.operands[0])
             : its.code == Code::scalar ? scalar(type, its.slot)
             : its.slot == product.slot
                 ? "cell"
                 : fmt::format("cell_of<{}>({}, {}, {})", type, input(its.slot),
                               its.varies ? "row" : "0", its.wide ? "k" : "0"));
      }
      line("return u{};", work->second.size() - 1);
      close_brace();
      line(";");
    }
  }

 private:
  const Program& program_;
  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace spillway::kernels::cuda
