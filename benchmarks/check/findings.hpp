// What a check of the machine has found, and whether that is a pass.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace bench {

/// Copies to one end from another, which are places in `LinkTable::ends`.
struct LinkTrial {
  int reader = 0, holder = 0;
  double bytes_per_second = 0;
  std::string failure{};
};

struct LinkTable {
  std::string title;
  std::vector<std::string> ends{};
  std::vector<LinkTrial> trials{};
};

/// One workload on one team of devices.
struct Point {
  int devices = 1, ranks = 1;
  std::string shape{};
  double seconds = 0;
  std::optional<double> speed_up{};  ///< In the rate of work, over one device.
  double bytes_between_ranks = 0;
  bool spilled = false;
  std::optional<std::uint64_t> digest{};  ///< Of the results' bits.
  std::string failure{};
};

struct Curves {
  std::string workload;
  std::vector<Point> strong{}, weak{};

  /// Whether a point of `strong` has the bits of the first that has any.
  [[nodiscard]] bool has_same_bits(const Point& point) const;
};

struct Findings {
  std::vector<std::pair<std::string, std::string>> setup{};
  /// Why the times say nothing of scaling, if they do not.
  std::vector<std::string> caveats{};
  std::vector<LinkTable> links{};
  std::vector<Curves> curves{};
  bool is_complete = false;

  /// A line for each wrong link, each change of bits and each run that failed.
  [[nodiscard]] std::vector<std::string> faults() const;
};

}  // namespace bench
