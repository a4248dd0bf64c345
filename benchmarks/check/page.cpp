#include "check/page.hpp"

#include <fmt/format.h>

#include "check/chart.hpp"
#include "check/markup.hpp"

namespace bench {
namespace {

constexpr const char* page_head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Spillway machine check</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 62em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 0.8em 0 1.4em; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #ddd; padding: 0.25em 0.7em; text-align: right; vertical-align: top }
caption, th:first-child, .setup td { text-align: left }
caption { font-weight: bold; white-space: nowrap }
.good, .bad, .caveat { padding: 0.5em 0.8em }
.good { background: #e0f3e6 } .bad { background: #fbdcd9 } .caveat { background: #fdf1cc }
</style>
</head>
<body>
<h1>Spillway machine check</h1>
)";

/// Every text reaches the page through this.
std::string element(std::string_view name, std::string_view text, std::string_view style = {}) {
  return fmt::format("<{0}{1}>{2}</{0}>", name,
                     style.empty() ? "" : fmt::format(R"( class="{}")", style), escaped(text));
}

std::string table_row(const std::string& cells) { return "<tr>" + cells + "</tr>\n"; }

std::string whole_table(std::string_view caption, const std::string& rows) {
  return "<table>" + element("caption", caption) + "\n" + rows + "</table>\n";
}

std::string team_label(const Point& point) {
  return point.ranks == 1 ? std::to_string(point.devices)
                          : fmt::format("{} ({} ranks)", point.devices, point.ranks);
}

std::string verdict_section(const Findings& findings) {
  std::string html;
  const std::vector<std::string> faults = findings.faults();
  for (const std::string& fault : faults) html += element("p", "Failed: " + fault, "bad");
  if (!findings.is_complete) {
    html += element("p",
                    "Unfinished: the check stopped, or is still running, after what is shown here.",
                    "bad");
  } else if (faults.empty()) {
    html += element("p", "Passed: no link, no result and no bit was wrong.", "good");
  }
  for (const std::string& caveat : findings.caveats) html += element("p", caveat, "caveat");
  return html + "\n";
}

std::string setup_section(const Findings& findings) {
  std::string html = element("h2", "Machine") + "<table class=\"setup\">\n";
  for (const auto& [name, value] : findings.setup)
    html += table_row(element("th", name) + element("td", value));
  return html + "</table>\n";
}

std::string link_matrix(const LinkTable& table) {
  const std::size_t count = table.ends.size();
  std::vector cells(count, std::vector(count, element("td", "")));
  for (const LinkTrial& trial : table.trials) {
    cells.at(trial.reader).at(trial.holder) =
        trial.failure.empty() ? element("td", fmt::format("{:.2f}", trial.bytes_per_second / 1e9))
                              : element("td", "failed", "bad");
  }
  std::string heading = element("th", "To \\ from");
  std::string rows;
  for (std::size_t reader = 0; reader < count; ++reader) {
    heading += element("th", table.ends[reader]);
    std::string row = element("th", table.ends[reader]);
    for (const std::string& cell : cells[reader]) row += cell;
    rows += table_row(row);
  }
  return whole_table(table.title, table_row(heading) + rows);
}

std::string links_section(const Findings& findings) {
  std::string html = element("h2", "Links");
  html += element(
      "p", findings.links.empty()
               ? "None was measured."
               : "GB/s of the best of a few transfers, one pair at a time, as the runtime makes "
                 "them. Each carried new values, and all that arrived were checked.");
  for (const LinkTable& table : findings.links) html += link_matrix(table);
  return html;
}

std::string bits_section(const std::vector<Curves>& curves) {
  std::string heading = element("th", "Devices");
  for (const Point& point : curves.front().strong) heading += element("th", team_label(point));
  std::string rows = table_row(heading);
  for (const Curves& each : curves) {
    std::string row = element("th", each.workload);
    for (const Point& point : each.strong) {
      row += element("td", point.digest ? fmt::format("{:015x}", *point.digest) : "failed",
                     each.has_same_bits(point) ? "" : "bad");
    }
    rows += table_row(row);
  }
  return element("h2", "Equal bits") +
         whole_table("A hash of all cells of the results, which must not change along a row", rows);
}

std::string study_table(std::string_view caption, const std::vector<Curves>& curves,
                        std::vector<Point> Curves::* study) {
  std::string heading;
  for (const char* name : {"Workload", "Devices", "Shape", "Median ms", "Speed-up", "Efficiency",
                           "MiB between ranks"}) {
    heading += element("th", name);
  }
  std::string rows = table_row(heading);
  for (const Curves& each : curves) {
    for (const Point& point : each.*study) {
      std::string row = element("th", each.workload) + element("td", team_label(point)) +
                        element("td", point.shape + (point.spilled ? " (spilled)" : ""));
      if (!point.failure.empty()) {
        rows += table_row(row + element("td", "failed", "bad"));
        continue;
      }
      const std::optional<double>& gain = point.speed_up;
      row += element("td", fmt::format("{:.3f}", 1e3 * point.seconds));
      row += element("td", gain ? fmt::format("{:.2f}", *gain) : "");
      row += element("td", gain ? fmt::format("{:.0f}%", 100 * *gain / point.devices) : "");
      rows += table_row(
          row + element("td", fmt::format("{:.3f}", point.bytes_between_ranks / (1U << 20U))));
    }
  }
  return whole_table(caption, rows);
}

std::string scaling_section(const Findings& findings) {
  std::string html = element("h2", findings.caveats.empty() ? "Scaling" : "Overhead, not scaling");
  html += element(
      "p",
      "A time is the slowest rank's, from building the expression to its end on the devices. "
      "A run that is marked as spilled did not fit its devices, and moved blocks off them.");
  return html + scaling_chart(findings.curves) +
         study_table("Strong: the same work on more devices", findings.curves, &Curves::strong) +
         study_table("Weak: the same work for each device", findings.curves, &Curves::weak);
}

}  // namespace

std::string page_of(const Findings& findings) {
  std::string html =
      page_head + verdict_section(findings) + setup_section(findings) + links_section(findings);
  if (!findings.curves.empty()) html += bits_section(findings.curves) + scaling_section(findings);
  return html + "</body>\n</html>\n";
}

}  // namespace bench
