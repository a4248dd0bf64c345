// What the short examples share: arguments, input, checks and the exit status.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdio>
#include <exception>
#include <spillway/spillway.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace example {

using Arguments = std::vector<std::string>;

struct UsageError : std::runtime_error {
  using runtime_error::runtime_error;
};

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error{otherwise};
}

/// @throws UsageError unless `text` is a whole number of at least `least`.
inline spillway::Index parse_number(const std::string& name, const std::string& text,
                                    spillway::Index least) {
  spillway::Index number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error == std::errc{} && stop == end && number >= least) return number;
  throw UsageError{name + " is '" + text + "'; it must be a whole number of at least " +
                   std::to_string(least)};
}

/// A matrix that has cells, all of them finite. It is sparse if the file is.
inline spillway::Matrix<double> read_finite(spillway::Runtime& rt, const std::string& path) {
  const auto matrix = rt.read<double>(path);
  require(matrix.rows() > 0 && matrix.cols() > 0, path + " has no cells");
  require(std::isfinite(max(abs(matrix)).item()), path + " has a missing or infinite cell");
  return matrix;
}

/// Calls `run`, and returns the exit status: 2 for bad arguments and 1 for any other failure.
inline int run_program(const char* name, const char* usage, const Arguments& arguments,
                       void (*run)(const Arguments&)) {
  if (arguments == Arguments{"--help"}) {
    std::fputs(usage, stdout);
    return 0;
  }
  try {
    run(arguments);
    return 0;
  } catch (const UsageError& error) {
    std::fprintf(stderr, "%s: %s\n%s", name, error.what(), usage);
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", name, error.what());
    return 1;
  }
}

}  // namespace example
