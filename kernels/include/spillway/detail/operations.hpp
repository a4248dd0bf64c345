// The tables of element types and of cell-wise functions, and the names by which the inline API
// tells the library what to compute. Not for use by programs.
#pragma once

#include <spillway/half.hpp>

// clang-format off

/// Each row: its name, its C++ type, how messages and generated source spell that, and its kind.
/// Then the types in which its arithmetic and its sums run. Every kernel is compiled for these,
#define SPILLWAY_WORKING_TYPES(ROW)                                        \
  ROW(float32,  float,              "float",    real,    float32, float64) \
  ROW(float64,  double,             "double",   real,    float64, float64) \
  ROW(int64,    long,               "Index",    integer, int64,   int64)

/// and the others are converted where they are loaded and stored.
#define SPILLWAY_CONVERTED_TYPES(ROW)                                      \
  ROW(boolean,  bool,               "bool",     boolean, int64,   int64)   \
  ROW(int8,     signed char,        "int8",     integer, int64,   int64)   \
  ROW(int16,    short,              "int16",    integer, int64,   int64)   \
  ROW(int32,    int,                "int32",    integer, int64,   int64)   \
  ROW(uint8,    unsigned char,      "uint8",    natural, int64,   int64)   \
  ROW(uint16,   unsigned short,     "uint16",   natural, int64,   int64)   \
  ROW(uint32,   unsigned,           "uint32",   natural, int64,   int64)   \
  ROW(uint64,   unsigned long,      "uint64",   natural, uint64,  int64)   \
  ROW(float16,  spillway::float16,  "float16",  real,    float32, float64) \
  ROW(bfloat16, spillway::bfloat16, "bfloat16", real,    float32, float64)

#define SPILLWAY_ELEMENT_TYPES(ROW) SPILLWAY_WORKING_TYPES(ROW) SPILLWAY_CONVERTED_TYPES(ROW)

/// Each row: its name, its number of operands, the cells that it takes, and whether it costs more
/// than loading them. Then whether it gives 0 when `a` or `b` is an unstored zero, so that a result
/// may stay sparse; products, quotients, draws and `where` have rules of their own. Last, its value
/// for cells `a`, `b` and `c` of the type `T`.
#define SPILLWAY_FUNCTIONS(ROW)                                                                         \
  ROW(negate,        1, all,   cheap, true,                       -wrapping(a))                         \
  ROW(abs,           1, all,   cheap, true,                       magnitude(a))                         \
  ROW(sign,          1, all,   cheap, true,                       sign_of(a))                           \
  ROW(round,         1, real,  cheap, true,                       rint(a))                              \
  ROW(floor,         1, real,  cheap, true,                       floor(a))                             \
  ROW(ceil,          1, real,  cheap, true,                       ceil(a))                              \
  ROW(trunc,         1, real,  cheap, true,                       trunc(a))                             \
  ROW(sqrt,          1, real,  cheap, true,                       sqrt(a))                              \
  ROW(half_power,    1, real,  cheap, true,                       half_power(a))                        \
  ROW(inverse_root,  1, real,  cheap, false,                      inverse_root(a))                      \
  ROW(square,        1, real,  cheap, true,                       a * a)                                \
  ROW(cube,          1, real,  cheap, true,                       a * a * a)                            \
  ROW(fourth_power,  1, real,  cheap, true,                       (a * a) * (a * a))                    \
  ROW(exp,           1, real,  dear,  false,                      exp(a))                               \
  ROW(expm1,         1, real,  dear,  true,                       expm1(a))                             \
  ROW(log,           1, real,  dear,  false,                      log(a))                               \
  ROW(log1p,         1, real,  dear,  true,                       log1p(a))                             \
  ROW(log2,          1, real,  dear,  false,                      log2(a))                              \
  ROW(log10,         1, real,  dear,  false,                      log10(a))                             \
  ROW(lgamma,        1, real,  dear,  false,                      log_gamma(a))                         \
  ROW(sin,           1, real,  dear,  true,                       sin(a))                               \
  ROW(cos,           1, real,  dear,  false,                      cos(a))                               \
  ROW(tan,           1, real,  dear,  true,                       tan(a))                               \
  ROW(asin,          1, real,  dear,  true,                       asin(a))                              \
  ROW(acos,          1, real,  dear,  false,                      acos(a))                              \
  ROW(atan,          1, real,  dear,  true,                       atan(a))                              \
  ROW(sinh,          1, real,  dear,  true,                       sinh(a))                              \
  ROW(cosh,          1, real,  dear,  false,                      cosh(a))                              \
  ROW(tanh,          1, real,  dear,  true,                       tanh(a))                              \
  ROW(asinh,         1, real,  dear,  true,                       asinh(a))                             \
  ROW(acosh,         1, real,  dear,  false,                      acosh(a))                             \
  ROW(atanh,         1, real,  dear,  true,                       atanh(a))                             \
  ROW(erf,           1, real,  dear,  true,                       erf(a))                               \
  ROW(erfc,          1, real,  dear,  false,                      erfc(a))                              \
  ROW(normal_cdf,    1, real,  dear,  false,                      normal_share(a))                      \
  ROW(normal_quantile, 1, real, dear, false,                      normal_point(a))                      \
  ROW(sigmoid,       1, real,  dear,  false,                      logistic(a))                          \
  ROW(is_nan,        1, real,  cheap, true,                       is_nan(a))                            \
  ROW(is_finite,     1, real,  cheap, false,                      fabs(a) < highest<T>())               \
  ROW(add,           2, all,   cheap, a == b,                     wrapping(a) + wrapping(b))            \
  ROW(subtract,      2, all,   cheap, a == b,                     wrapping(a) - wrapping(b))            \
  ROW(multiply,      2, all,   cheap, false,                      wrapping(a) * wrapping(b))            \
  ROW(divide,        2, real,  cheap, false,                      a / b)                                \
  ROW(pow,           2, all,   dear,  a == 0 && b > 0,            power(a, b))                          \
  ROW(atan2,         2, real,  dear,  std::atan2(a, b) == 0,      atan2(a, b))                          \
  ROW(hypot,         2, real,  dear,  a == b,                     hypot(a, b))                          \
  ROW(copysign,      2, real,  cheap, a == 0,                     copysign(a, b))                       \
  ROW(nextafter,     2, real,  dear,  a == b,                     nextafter(a, b))                      \
  ROW(mod,           2, all,   dear,  a == 0 && (b > 0 || b < 0), floored_remainder(a, b))              \
  ROW(floor_div,     2, all,   dear,  a == 0 && (b > 0 || b < 0), floored_quotient(a, b))               \
  ROW(minimum,       2, all,   cheap, a >= 0 && b >= 0,           a < b || is_nan(a) ? a : b)           \
  ROW(maximum,       2, all,   cheap, a <= 0 && b <= 0,           a > b || is_nan(a) ? a : b)           \
  ROW(less,          2, all,   cheap, !(a < b),                   a < b)                                \
  ROW(less_equal,    2, all,   cheap, !(a <= b),                  a <= b)                               \
  ROW(greater,       2, all,   cheap, !(a > b),                   a > b)                                \
  ROW(greater_equal, 2, all,   cheap, !(a >= b),                  a >= b)                               \
  ROW(equal,         2, all,   cheap, a != b,                     a == b)                               \
  ROW(not_equal,     2, all,   cheap, a == b,                     a != b)                               \
  ROW(bitwise_and,   2, whole, cheap, true,                       a & b)                                \
  ROW(bitwise_or,    2, whole, cheap, a == b,                     a | b)                                \
  ROW(bitwise_xor,   2, whole, cheap, a == b,                     a ^ b)                                \
  ROW(shift_left,    2, whole, cheap, a == 0,                     shifted_left(a, b))                   \
  ROW(shift_right,   2, whole, cheap, a == 0,                     shifted_right(a, b))                  \
  ROW(where,         3, all,   cheap, false,                      a != 0 ? b : c)                       \
  ROW(random_poisson,  2, real, draw, false,                      draw_poisson(a, b))                   \
  ROW(random_gamma,    2, real, draw, false,                      draw_gamma(a, b))                     \
  ROW(random_binomial, 3, real, draw, false,                      draw_binomial(a, b, c))               \
  ROW(below,         3, whole, dear,  false,                      part_of_whole(a, b, c))

namespace spillway::detail {

#define SPILLWAY_NAME(name, ...) name,
enum class ElementType : unsigned char { SPILLWAY_ELEMENT_TYPES(SPILLWAY_NAME) };

/// The functions, and then the operations whose result has another type than their operands.
enum class Operation : unsigned char { SPILLWAY_FUNCTIONS(SPILLWAY_NAME) cast, uniform, normal };
#undef SPILLWAY_NAME

// clang-format on

/// `exp_tail` is the sum of exp(cell - highest) over all cells but one of the highest. `soft_mean`
/// is the mean of another matrix's rows, weighted by the softmax of the cells.
enum class Reduction : unsigned char {
  sum,
  prod,
  mean,
  var,
  min,
  max,
  argmin,
  argmax,
  exp_tail,
  soft_mean
};

}  // namespace spillway::detail
