#include "read_file.hpp"

#include <fmt/format.h>

#include "clock.hpp"
#include "json_file.hpp"
#include "ranks.hpp"

namespace bench {
namespace {

template <sw::Real T>
Json read_repeatedly(sw::Runtime& rt, const Settings& settings) {
  sw::Matrix<T> matrix;
  const auto read = [&] {
    matrix = rt.read<T>(settings.read_path).eval();
    rt.wait();
  };
  read();  // Fills the page cache.
  Vector seconds(settings.runs.value_or(5));
  for (double& each : seconds) {
    matrix = sw::Matrix<T>{};
    each = seconds_of(read);
  }
  return {{"seconds", median(max_over_ranks(rt, seconds))},
          {"rows", matrix.rows()},
          {"cols", matrix.cols()},
          {"sum", sum(matrix).item()}};
}

}  // namespace

void time_read(const Settings& settings) {
  sw::Runtime rt{settings.runtime};
  const auto report = settings.type == "float" ? read_repeatedly<float>(rt, settings)
                                               : read_repeatedly<double>(rt, settings);
  if (rt.rank() != 0) return;
  fmt::print("{}: {}\n", settings.read_path, report.dump());
  save_json(report, settings.json_path);
}

}  // namespace bench
