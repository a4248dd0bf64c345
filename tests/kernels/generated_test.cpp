// Generated CUDA kernels: their text, their geometry and their compilation. No test needs a GPU.
#if SPILLWAY_HAS_CUDA

#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <spillway/spillway.hpp>
#include <string>
#include <vector>

#include "kernels/fused/chunks.hpp"
#include "kernels/fused/cuda/compiler.hpp"
#include "kernels/fused/cuda/emitter.hpp"
#include "kernels/fused/cuda/region_table.hpp"
#include "kernels/fused/cuda/tiles/emitter.hpp"
#include "kernels/fused/pairwise.hpp"
#include "tests/support/failure.hpp"

namespace spillway::kernels::cuda {
namespace {

using testing::HasSubstr;

constexpr ElementType float32 = ElementType::float32;
constexpr ElementType float64 = ElementType::float64;
constexpr ElementType int64 = ElementType::int64;

constexpr std::array all_reductions{Reduction::sum,    Reduction::prod,  Reduction::mean,
                                    Reduction::var,    Reduction::min,   Reduction::max,
                                    Reduction::argmin, Reduction::argmax};

/// Writes a program by hand, working out what is wide and what varies.
class Builder {
 public:
  [[nodiscard]] const Program& program() const { return program_; }

  ValueId load(ElementType type, bool wide = true, bool varies = true) {
    return add({.type = type, .wide = wide, .varies = varies, .slot = program_.input_count++});
  }

  /// A scalar or a position.
  ValueId leaf(Code code, ElementType type = int64) {
    return add({.code = code,
                .type = type,
                .wide = code == Code::col_position,
                .varies = code == Code::row_position,
                .slot = program_.scalar_count++});
  }

  ValueId product(ElementType type) {
    program_.input_count += 2;
    const auto slot = static_cast<std::uint16_t>(program_.input_count - 2);
    return add({.code = Code::product, .type = type, .wide = true, .varies = true, .slot = slot});
  }

  ValueId spread(ValueId value) {
    return add({.code = Code::spread,
                .type = at(value).type,
                .wide = true,
                .varies = at(value).varies,
                .operands = {value}});
  }

  ValueId map(Operation operation, ElementType type, std::array<ValueId, 3> operands) {
    bool varies = false;
    for (int i = 0; i < arity(operation); ++i) varies = varies || at(operands.at(i)).varies;
    return add({Code::map, type, at(operands[0]).wide, varies, operation, {}, 0, operands});
  }

  ValueId cast(ValueId value, ElementType type) { return map(Operation::cast, type, {value}); }

  /// Makes the product of the first two inputs scale its left operand by a stored row of `weights`.
  void weigh_left(ElementType type, ElementType weights) {
    program_.adjustments[0] = {{.type = type, .wide = true, .varies = true},
                               {.type = weights, .wide = true, .slot = program_.input_count++},
                               {Code::map, type, true, false, Operation::cast, {}, 0, {1}},
                               {Code::map, type, true, true, Operation::multiply, {}, 0, {0, 2}}};
  }

  ValueId reduce_row(Reduction reduction, ValueId value) {
    return add({.code = Code::reduce_row,
                .type = result_type(reduction, at(value).type),
                .varies = true,
                .reduction = reduction,
                .slot = program_.scalar_count++,
                .operands = {value}});
  }

  void output(ValueId value, Sink sink = Sink::store, Reduction reduction = Reduction::sum) {
    program_.outputs.push_back({sink, reduction, value, program_.scalar_count});
    program_.scalar_count += 2;
  }

 private:
  [[nodiscard]] const Instruction& at(ValueId value) const { return program_.instructions[value]; }

  ValueId add(const Instruction& step) {
    program_.instructions.push_back(step);
    return static_cast<ValueId>(program_.instructions.size() - 1);
  }

  Program program_;
};

/// Its inputs take turns to be aligned, misaligned and transposed.
RegionProblem problem_for(const Program& program, int cols) {
  RegionProblem problem;
  problem.rows = 1000;
  problem.cols = cols;
  const std::array<Strides, 3> kinds{{{0, cols, 1}, {1, cols + 1, 1}, {0, 1, problem.rows}}};
  for (std::size_t i = 0; i < program.input_count; ++i) problem.inputs.push_back(kinds.at(i % 3));
  return problem;
}

void expect_compiles(const Builder& builder, int cols, int inner = 0) {
  const Program& program = builder.program();
  SCOPED_TRACE(program.describe() + ", " + std::to_string(cols) + " wide");
  RegionProblem problem = problem_for(program, cols);
  problem.inner = inner;
  const Variant variant = GeometryPlanner(program).variant(problem);
  const std::string source = emit_region(program, variant);
  for (const int capability : {80, 90}) {
    const std::string cubin = compile_for(source, capability);
    EXPECT_TRUE(cubin.starts_with("\177ELF"));
    EXPECT_NE(cubin.find(region_entry), std::string::npos);
  }
}

Variant expect_compiles_for_hopper(const Program& program, const RegionProblem& problem) {
  const Variant variant = GeometryPlanner(program).variant(problem);
  EXPECT_TRUE(compile_for(emit_region(program, variant), 90).starts_with("\177ELF"));
  return variant;
}

void expect_tiles_compile(const Program& program, const RegionProblem& problem) {
  const TilePlanner planner(program);
  EXPECT_NE(compile_for(emit_tiles(planner, planner.variant(problem)), 90).find(region_entry),
            std::string::npos);
}

TEST(GeneratedKernels, EveryOperationCompiles) {
  for (const ElementType type : {float32, float64, int64, ElementType::uint64}) {
    Builder builder;
    const ValueId first = builder.load(type);
    const ValueId second = builder.load(type);
    ValueId value = builder.load(type);
    for (int i = 0; i < static_cast<int>(Operation::cast); ++i) {
      const auto operation = static_cast<Operation>(i);
      if (!takes(operation, is_real_type(type))) continue;
      value = builder.map(operation, type, {value, first, second});
    }
    for (const ElementType to : {float32, float64, int64}) {
      builder.output(to == type ? value : builder.map(Operation::cast, to, {value}));
    }
    expect_compiles(builder, type == int64 ? 2 : 7);
  }
}

/// Adds a load of each type to a value, and stores the sum in each. The loads take turns to be
/// matrices, rows and columns.
void add_conversions(Builder& builder, ValueId value, std::span<const ElementType> types) {
  for (const ElementType type : types) {
    for (int kind = 0; kind < 3; ++kind) {
      const ValueId load = builder.load(type, kind != 2, kind != 1);
      const ValueId wide = builder.map(Operation::cast, float32, {load});
      value =
          builder.map(Operation::add, float32, {value, kind == 2 ? builder.spread(wide) : wide});
    }
    const ValueId number =
        builder.map(Operation::cast, float32, {builder.leaf(Code::scalar, type)});
    value = builder.map(Operation::add, float32, {value, builder.spread(number)});
    builder.output(builder.map(Operation::cast, type, {value}));
    for (const ElementType other : {float64, int64}) {
      const ValueId there =
          builder.map(Operation::cast, type, {builder.map(Operation::cast, other, {value})});
      value = builder.map(Operation::cast, float32, {builder.map(Operation::cast, other, {there})});
    }
  }
}

TEST(GeneratedKernels, ConversionsOfEveryTypeCompile) {
  using Type = ElementType;
  for (const auto& types : {std::vector{Type::boolean, Type::int8, Type::float16},
                            std::vector{Type::uint8, Type::int16, Type::bfloat16},
                            std::vector{Type::uint16, Type::int32, Type::uint32, Type::uint64}}) {
    Builder builder;
    add_conversions(builder, builder.spread(builder.leaf(Code::scalar, float32)), types);
    expect_compiles(builder, 64);
  }
  Builder builder;
  add_conversions(builder, builder.product(float32), std::array{Type::boolean, Type::float16});
  expect_tiles_compile(builder.program(), problem_for(builder.program(), 64));
}

/// The sum of loads of those types.
ValueId sum_of_loads(Builder& builder, ElementType type, std::initializer_list<ElementType> types,
                     bool wide = true, bool varies = true) {
  std::optional<ValueId> sum;
  for (const ElementType its : types) {
    const ValueId term = builder.cast(builder.load(its, wide, varies), type);
    sum = sum ? builder.map(Operation::add, type, {*sum, term}) : term;
  }
  return sum.value();
}

TEST(GeneratedKernels, NarrowCellsCompileShiftedAndTransposed) {
  using Type = ElementType;
  Builder builder;
  const ValueId sum =
      sum_of_loads(builder, float32, {Type::boolean, Type::float16, Type::int8, Type::bfloat16});
  builder.output(builder.cast(sum, Type::float16));
  const Program& program = builder.program();

  RegionProblem transposed = problem_for(program, 100);
  transposed.inputs.assign(4, {1, 1, transposed.rows});
  transposed.transposed = 0b1111U;
  const Variant turning = expect_compiles_for_hopper(program, transposed);
  EXPECT_EQ(turning.turned_inputs, 0b1111U);

  RegionProblem shifted = problem_for(program, 100);
  shifted.inputs.assign(4, {3, 101, 1});
  shifted.nearby = 0b1100U;
  shifted.target = Strides{1, 101, 1};
  const Quarters::Part part{0, shifted.inputs[0]};
  shifted.quarters.assign(4, {1, 1, {part, part, part, part}});
  const Variant stencil = expect_compiles_for_hopper(program, shifted);
  EXPECT_EQ(stencil.geometry.width, 1);
  EXPECT_EQ(stencil.prefetched_inputs, 0b0011U);
}

TEST(GeneratedKernels, NarrowCellsArePackedOnlyWhereTheyAreAligned) {
  Builder builder;
  const ValueId cells = builder.cast(builder.load(ElementType::uint8), int64);
  builder.output(builder.cast(cells, ElementType::int16));
  builder.output(cells, Sink::whole);
  const GeometryPlanner planner(builder.program());
  for (int cols = 60; cols < 64; ++cols) {
    for (Index offset = 0; offset < 4; ++offset) {
      for (Index pitch = 64; pitch < 68; ++pitch) {
        RegionProblem problem = problem_for(builder.program(), cols);
        problem.target = problem.inputs[0] = {offset, pitch, 1};
        const Variant variant = planner.variant(problem);
        const int width = variant.geometry.width;
        ASSERT_EQ(cols % width, 0);
        ASSERT_EQ(variant.packs_stores, offset % width == 0 && pitch % width == 0);
        ASSERT_EQ(variant.packed_inputs != 0, variant.packs_stores);
      }
    }
  }
}

TEST(GeneratedKernels, NarrowCellsCompileAroundReductions) {
  using Type = ElementType;
  Builder builder;
  const ValueId cells = sum_of_loads(builder, float32, {Type::uint8, Type::bfloat16});
  builder.output(builder.cast(builder.reduce_row(Reduction::max, cells), Type::float16));
  builder.output(builder.cast(builder.reduce_row(Reduction::argmax, cells), Type::int8));
  builder.output(cells, Sink::per_col);
  const Variant variant =
      expect_compiles_for_hopper(builder.program(), problem_for(builder.program(), 64));
  EXPECT_EQ(variant.prefetched_inputs, 0b11U);

  Builder pairs;
  const std::array operands{
      pairs.spread(sum_of_loads(pairs, float32, {Type::boolean, Type::float16}, /*wide=*/false)),
      sum_of_loads(pairs, float32, {Type::int16}, /*wide=*/true, /*varies=*/false), ValueId{}};
  pairs.output(pairs.map(Operation::subtract, float32, operands), Sink::per_row);
  expect_compiles_for_hopper(turned(pairs.program()).value(),
                             turned(problem_for(pairs.program(), 200)));
}

TEST(GeneratedKernels, NarrowCellsCompileAroundProducts) {
  using Type = ElementType;
  Builder builder;
  const ValueId product = builder.product(float64);
  builder.weigh_left(float64, Type::float16);
  const ValueId bias =
      sum_of_loads(builder, float64, {Type::int8, Type::uint16, Type::uint32, Type::uint64},
                   /*wide=*/true, /*varies=*/false);
  const ValueId biased = builder.map(Operation::add, float64, {product, bias});
  builder.output(builder.cast(biased, Type::bfloat16));
  builder.output(builder.cast(builder.reduce_row(Reduction::argmin, biased), Type::uint8));
  RegionProblem problem = problem_for(builder.program(), 13);
  problem.inner = 20;
  expect_compiles_for_hopper(builder.program(), problem);
  expect_tiles_compile(builder.program(), problem);
}

TEST(GeneratedKernels, NarrowCellsCompileAsTheOperandOfASecondProduct) {
  for (const auto& [type, sink] : {std::pair(ElementType::uint8, Sink::per_col),
                                   std::pair(ElementType::bfloat16, Sink::per_row)}) {
    Builder builder;
    builder.output(sum_of_loads(builder, float32, {type}), sink);
    Program program = builder.program();
    program.outputs[0].factor = program.input_count++;
    RegionProblem problem = problem_for(program, 32);
    problem.widths = {8};
    expect_tiles_compile(program, problem);
  }
}

TEST(GeneratedKernels, PositionsAndRandomCellsCompile) {
  Builder builder;
  const std::array operands{builder.spread(builder.leaf(Code::scalar)),
                            builder.spread(builder.leaf(Code::row_position)),
                            builder.leaf(Code::col_position)};
  for (const ElementType type : {float32, float64}) {
    builder.output(builder.map(Operation::uniform, type, operands));
    builder.output(builder.map(Operation::normal, type, operands));
  }
  builder.output(builder.map(Operation::below, int64, operands));
  expect_compiles(builder, 1000);
}

TEST(GeneratedKernels, TheLargestProductsFitSharedMemory) {
  for (const auto& [inner, cols] : {std::pair(80, 64), std::pair(128, 31), std::pair(3, 2)}) {
    ASSERT_TRUE(Program::is_short_product(inner, cols));
    Builder builder;
    builder.output(builder.product(inner == 80 ? float64 : float32), Sink::per_row,
                   Reduction::argmin);
    expect_compiles(builder, cols, inner);
  }
}

TEST(GeneratedKernels, TiledProductsCompileWithEveryEnding) {
  for (const auto& [type, cols] : {std::pair(float32, 20), std::pair(float64, 13)}) {
    Builder builder;
    const ValueId product = builder.product(type);
    const ValueId biased =
        builder.map(Operation::add, type, {product, builder.load(type, true, false)});
    const ValueId top = builder.reduce_row(Reduction::max, biased);
    const ValueId shifted = builder.map(Operation::subtract, type, {biased, builder.spread(top)});
    builder.output(shifted);
    builder.output(top);
    builder.output(top, Sink::whole, Reduction::argmax);
    builder.output(shifted, Sink::per_row, Reduction::argmin);
    builder.output(biased, Sink::per_col, Reduction::var);
    expect_tiles_compile(builder.program(), problem_for(builder.program(), cols));
  }
}

TEST(GeneratedKernels, TheEndingsThatTakeWholeTilesCompile) {
  const auto check = [](ElementType type, std::vector<Output> outputs, int width) {
    Builder builder;
    builder.product(type);
    Program program = builder.program();
    program.outputs = std::move(outputs);
    if (program.outputs[0].factor) ++program.input_count;
    RegionProblem problem = problem_for(program, 30);
    problem.widths.assign(program.outputs.size(), width);
    expect_tiles_compile(program, problem);
  };
  check(float32, {{Sink::per_row, Reduction::soft_mean, 0, 0, 2}}, 20);
  check(float64, {{Sink::per_col, Reduction::sum, 0, 0, 2}}, 40);
  check(float64, {{Sink::best, Reduction::max}, {Sink::best, Reduction::argmax}}, 5);
}

TEST(GeneratedKernels, EveryKindOfLoadCompilesAtSeveralWidths) {
  Builder builder;
  ValueId total = builder.spread(builder.leaf(Code::scalar, float32));
  const ValueId column = builder.load(float32, /*wide=*/false);
  for (const ValueId term :
       {builder.load(float32), builder.load(float32), builder.load(float32),
        builder.load(float32, /*wide=*/true, /*varies=*/false), builder.spread(column),
        builder.spread(builder.load(float32, /*wide=*/false, /*varies=*/false))}) {
    total = builder.map(Operation::add, float32, {total, term});
  }
  builder.output(total);
  builder.output(column);
  builder.output(column, Sink::whole, Reduction::argmax);
  for (const int cols : {1, 100, 5000}) expect_compiles(builder, cols);
}

TEST(GeneratedKernels, EveryReductionCompilesInEverySink) {
  struct Case {
    ElementType type;
    int cols;
  };
  const std::array<Case, 4> cases{{{int64, 3}, {float32, 64}, {float64, 300}, {float32, 17}}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    Builder builder;
    const ValueId cells = builder.load(cases.at(i).type);
    for (const Sink sink : {Sink::whole, Sink::per_row, Sink::per_col}) {
      builder.output(cells, sink, all_reductions.at(2 * i));
      builder.output(cells, sink, all_reductions.at(2 * i + 1));
    }
    expect_compiles(builder, cases.at(i).cols);
  }
}

TEST(GeneratedKernels, ScaledProductsCompileInEverySink) {
  Builder builder;
  const ValueId cells = builder.load(float32);
  for (const Sink sink : {Sink::whole, Sink::per_row, Sink::per_col}) {
    builder.output(cells, sink, Reduction::prod);
  }
  expect_compiles(builder, 2048);
}

TEST(GeneratedKernels, EveryReductionCompilesWithinARow) {
  Builder builder;
  ValueId cells = builder.load(float64);
  for (const Reduction reduction : all_reductions) {
    ValueId result = builder.reduce_row(reduction, cells);
    if (finds_position(reduction)) result = builder.map(Operation::cast, float64, {result});
    cells = builder.map(Operation::subtract, float64, {cells, builder.spread(result)});
  }
  builder.output(cells);
  expect_compiles(builder, 10);
}

/// One step of gradient descent has this form.
Builder row_then_column_sums(ElementType type) {
  Builder builder;
  const ValueId cells = builder.load(type);
  const ValueId sums = builder.spread(builder.reduce_row(Reduction::sum, cells));
  builder.output(builder.map(Operation::multiply, type, {cells, sums}), Sink::per_col);
  return builder;
}

TEST(GeneratedKernels, TheWidestRowCompiles) {
  expect_compiles(row_then_column_sums(float32), Program::max_row_width);
}

TEST(GeneratedKernels, ACompileErrorCarriesTheLogAndTheSource) {
  const std::string source = "// the first line\n__global__ void f() { no_such_name(); }";
  EXPECT_THAT(test::failure_of<DeviceError>([&] { return compile_for(source, 90); }),
              testing::AllOf(HasSubstr("nvrtcCompileProgram"),
                             HasSubstr("\"no_such_name\" is undefined"), HasSubstr(source)));
}

TEST(GeneratedKernels, OneChunkHoldsAnyRowThatIsReduced) {
  for (const ElementType type : {float32, float64}) {
    const Program program = row_then_column_sums(type).program();
    const GeometryPlanner planner(program);
    for (int cols = 1; cols <= Program::max_row_width; ++cols) {
      const RegionProblem problem = problem_for(program, cols);
      const Geometry geometry = planner.variant(problem).geometry;
      ASSERT_GE(geometry.chunk_cols(), cols);
      ASSERT_EQ(cols % geometry.width, 0) << cols;
      ASSERT_TRUE(std::has_single_bit(static_cast<unsigned>(geometry.lanes))) << cols;
      ASSERT_LE(geometry.lanes, region_threads) << cols;
      ASSERT_LE(geometry.slots * geometry.width, Program::max_row_width / region_threads) << cols;
      ASSERT_GT(planner.chunk_rows(geometry, problem), 0) << cols;
    }
  }
}

TEST(GeneratedKernels, OnlyAlignedInputsAreLoadedInPacks) {
  const auto variant_for = [](Sink sink) {
    Builder builder;
    for (int i = 0; i < 3; ++i) builder.output(builder.load(float32), sink);
    return GeometryPlanner(builder.program()).variant(problem_for(builder.program(), 64));
  };
  const Variant variant = variant_for(Sink::whole);
  EXPECT_EQ(variant.geometry.width, 4) << "where cells lie must not change the order of a sum";
  EXPECT_EQ(variant.packed_inputs, 0b001U);
  EXPECT_EQ(variant.strided_inputs, 0b100U);
  EXPECT_EQ(variant_for(Sink::store).geometry.width, 1);
}

TEST(GeneratedKernels, ShiftedAndTransposedInputsCompile) {
  Builder builder;
  const ValueId column = builder.spread(builder.load(float64, /*wide=*/false));
  builder.output(builder.map(Operation::where, float64,
                             {column, builder.load(float64), builder.load(float64)}));
  const Program& program = builder.program();
  RegionProblem shifted = problem_for(program, 100);
  RegionProblem transposed = shifted;
  transposed.transposed = shifted.nearby = 0b100U;
  shifted.target = Strides{1, 102, 1};
  for (const Strides& input : shifted.inputs) {
    const Quarters::Part part{0, input};
    shifted.quarters.push_back({1, 1, {part, part, part, part}});
  }
  for (const RegionProblem& problem : {shifted, transposed}) {
    EXPECT_EQ(expect_compiles_for_hopper(program, problem).turned_inputs, problem.transposed);
  }
}

TEST(GeneratedKernels, TheReductionsOfLongRowsCompile) {
  Builder builder;
  const ValueId cells = builder.load(float32);
  for (const Reduction reduction : {Reduction::max, Reduction::exp_tail, Reduction::var}) {
    builder.output(cells, Sink::per_row, reduction);
  }
  expect_compiles(builder, 5000);
}

/// Blocks of a program with one `double` input, one stored output and three scalars.
class RegionTables : public testing::Test {
 protected:
  struct Form {
    RegionFrame frame;
    RegionStrides strides;
    std::array<std::uint64_t, 3> scalars;
  };

  void make_program(Code leaf) {
    builder_.leaf(leaf);
    builder_.output(builder_.load(float64));
  }

  void add_block(int rows, std::uint64_t scalar) {
    const auto index = static_cast<Index>(jobs_.size());
    const RegionProblem problem{rows, 4, 10 * index, 3, {{index, 5, 1}}};
    device::Launch& job = jobs_.emplace_back();
    job.arguments = std::make_shared<ChunkedProblem>(builder_.program(), problem, 2, 4);
    job.inputs = {memory_.data()};
    job.outputs = {&memory_.at(index)};
    job.parameters = std::make_shared<std::vector<std::uint64_t>>(3, scalar);
  }

  /// Reads each job back as a kernel does, and returns the number of tables.
  std::size_t check_tables() {
    const TableLayout layout(builder_.program());
    std::size_t tables = 0;
    for (std::size_t first = 0; first < jobs_.size(); ++tables) {
      RegionTable table{};
      const std::size_t count = layout.fill(table, std::span(jobs_).subspan(first));
      for (std::size_t i = 0; i < count; ++i) check_job(layout, table, i, first + i);
      first += count;
    }
    EXPECT_EQ(layout.tables_for(jobs_), tables);
    return tables;
  }

 private:
  template <class T>
  static T take(const std::byte*& from) {
    T field;
    std::memcpy(&field, from, sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    from += sizeof(T);                     // NOLINT(bugprone-sizeof-expression)
    return field;
  }

  void check_job(const TableLayout& layout, const RegionTable& table, std::size_t place,
                 std::size_t index) {
    const RegionProblem& problem = jobs_[index].arguments_as<ChunkedProblem>().problem();
    const std::byte* job = &table.bytes.at((layout.job_slots() - 1 - place) * layout.job_bytes());
    const std::byte* its_form = &table.bytes.at(take<Index>(job) * sizeof(Form));
    const auto form = take<Form>(its_form);
    EXPECT_EQ(form.frame.rows, problem.rows);
    EXPECT_EQ(form.frame.chunks, (problem.rows + 1) / 2);
    EXPECT_LE(form.frame.chunks, table.most_chunks);
    EXPECT_EQ(form.strides.row, 5);
    EXPECT_THAT(form.scalars, testing::ElementsAreArray(*jobs_[index].parameters));
    if (builder_.program().instructions[0].code == Code::row_position) {
      EXPECT_EQ(take<Index>(job), problem.row_origin);
      EXPECT_EQ(take<Index>(job), problem.col_origin);
    }
    EXPECT_EQ(take<std::byte*>(job), &memory_.at(index * sizeof(double)));
    EXPECT_EQ(take<std::byte*>(job), &memory_.at(index));
  }

  Builder builder_;
  std::array<std::byte, 2048> memory_{};
  std::vector<device::Launch> jobs_;
};

TEST_F(RegionTables, AFullBatchOfLikeBlocksTakesTwoLaunches) {
  make_program(Code::scalar);
  for (int i = 0; i < 256; ++i) add_block(i == 255 ? 3 : 10, 7);
  EXPECT_EQ(check_tables(), 2U);
}

TEST_F(RegionTables, UnlikeBlocksKeepTheirOwnShapesScalarsAndPositions) {
  make_program(Code::row_position);
  for (int i = 0; i < 256; ++i) add_block(1 + i / 3, i / 2);
  EXPECT_GT(check_tables(), 2U);
}

TEST(GeneratedKernels, OnlyProgramsThatUsePositionsAreToldThem) {
  for (const Reduction reduction : all_reductions) {
    Builder closing;
    closing.output(closing.load(float64), Sink::per_col, reduction);
    EXPECT_EQ(closing.program().uses_positions(), finds_position(reduction));
    Builder within;
    within.output(within.reduce_row(reduction, within.load(float64)));
    EXPECT_EQ(within.program().uses_positions(), finds_position(reduction));
  }
}

TEST(GeneratedKernels, ACardNewerThanTheCompilerGetsTheBestTargetThatItRuns) {
  const std::vector<int> known{75, 80, 86, 90, 100, 120};
  EXPECT_EQ(choose_target(90, known), (Target{90, false}));
  EXPECT_EQ(choose_target(103, known), (Target{100, false}));
  EXPECT_EQ(choose_target(110, known), (Target{100, true}));
  EXPECT_EQ(choose_target(130, known), (Target{120, true}));
  EXPECT_THROW(choose_target(70, known), DeviceError);
  EXPECT_THAT(compile_for("extern \"C\" __global__ void later() {}", 990),
              HasSubstr(".entry later"));
}

}  // namespace
}  // namespace spillway::kernels::cuda

#endif
