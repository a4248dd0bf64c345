#include "check/findings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace bench {

bool Curves::has_same_bits(const Point& point) const {
  const auto first =
      std::ranges::find_if(strong, [](const Point& one) { return one.digest.has_value(); });
  return point.digest && point.digest == first->digest;
}

std::vector<std::string> Findings::faults() const {
  std::vector<std::string> lines;
  for (const LinkTable& table : links) {
    for (const LinkTrial& trial : table.trials) {
      if (trial.failure.empty()) continue;
      lines.push_back(fmt::format("{}, to {} from {}: {}", table.title, table.ends.at(trial.reader),
                                  table.ends.at(trial.holder), trial.failure));
    }
  }
  for (const Curves& each : curves) {
    const auto add = [&](const Point& point, const std::string& what) {
      if (what.empty()) return;
      lines.push_back(fmt::format("{}, {}, on {} device{}: {}", each.workload, point.shape,
                                  point.devices, point.devices == 1 ? "" : "s", what));
    };
    for (const Point& point : each.strong) {
      add(point, point.failure);
      if (point.digest && !each.has_same_bits(point))
        add(point, "other bits than on fewer devices");
    }
    for (const Point& point : each.weak) {
      if (point.devices > 1) add(point, point.failure);  // One device's is the same run.
    }
  }
  return lines;
}

}  // namespace bench
