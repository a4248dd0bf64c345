#include "check/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "check/markup.hpp"

namespace bench {
namespace {

constexpr double panel_width = 400;
constexpr double panel_height = 340;
constexpr double legend_width = 110;
constexpr const char* ideal_stroke = R"(stroke="#777" stroke-dasharray="5 4")";

// Okabe and Ito's, which stay apart for the colour-blind.
const char* colour_of(std::size_t curve) {
  constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"};
  return colours.at(curve % colours.size());
}

/// Logarithmic, from `least` at the pixel `start` to `most` at `end`.
struct LogAxis {
  double least, most, start, end;

  [[nodiscard]] double at(double value) const {
    return start + (end - start) * std::log(value / least) / std::log(most / least);
  }
};

std::string svg_line(double x1, double y1, double x2, double y2, std::string_view style) {
  return fmt::format(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" {}/>)"
                     "\n",
                     x1, y1, x2, y2, style);
}

std::string svg_text(double x, double y, const char* anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)"
                     "\n",
                     x, y, anchor, escaped(text));
}

std::string draw_frame(const LogAxis& x, const LogAxis& y, const std::set<int>& counts,
                       const char* title) {
  constexpr const char* grid = R"(stroke="#e3e3e3")";
  const double middle = (x.start + x.end) / 2;
  std::string svg = svg_text(middle, y.end - 14, "middle", title) +
                    svg_text(middle, y.start + 38, "middle", "devices");
  for (const int count : counts) {
    svg += svg_line(x.at(count), y.start, x.at(count), y.end, grid);
    svg += svg_text(x.at(count), y.start + 18, "middle", std::to_string(count));
  }
  for (int power = std::ilogb(y.least); power <= std::ilogb(y.most); ++power) {
    const double height = y.at(std::ldexp(1, power));
    svg += svg_line(x.start, height, x.end, height, grid);
    svg += svg_text(x.start - 8, height + 4, "end",
                    fmt::format("{}{:.0f}", power < 0 ? "1/" : "", std::ldexp(1, std::abs(power))));
  }
  return svg + svg_line(x.start, y.at(1), x.end, y.at(x.most), ideal_stroke);
}

std::string draw_curve(const LogAxis& x, const LogAxis& y, const std::vector<Point>& points,
                       const char* colour) {
  std::string corners;
  std::string dots;
  for (const Point& point : points) {
    if (!point.speed_up) continue;
    const double across = x.at(point.devices);
    const double down = y.at(*point.speed_up);
    corners += fmt::format("{:.1f},{:.1f} ", across, down);
    dots +=
        fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"/>)", across, down, colour);
  }
  return fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>{})"
                     "\n",
                     corners, colour, dots);
}

std::string draw_legend(const std::vector<Curves>& curves) {
  std::string svg;
  double y = 44;
  const auto add = [&](std::string_view name, std::string_view style) {
    constexpr double x = 2 * panel_width;
    svg += svg_line(x, y, x + 24, y, style) + svg_text(x + 30, y + 4, "start", name);
    y += 22;
  };
  for (std::size_t i = 0; i < curves.size(); ++i) {
    add(curves[i].workload, fmt::format(R"(stroke="{}" stroke-width="2")", colour_of(i)));
  }
  add("ideal", ideal_stroke);
  return svg;
}

}  // namespace

std::string scaling_chart(const std::vector<Curves>& curves) {
  constexpr std::array studies{std::pair{&Curves::strong, "Strong: speed-up on the same work"},
                               std::pair{&Curves::weak, "Weak: speed-up in work a second"}};
  std::set<int> counts{1};
  double least = 1;
  double most = 2;
  for (const Curves& each : curves) {
    for (const auto& [study, title] : studies) {
      for (const Point& point : each.*study) {
        counts.insert(point.devices);
        least = std::min(least, point.speed_up.value_or(1));
        most = std::max({most, point.speed_up.value_or(1), static_cast<double>(point.devices)});
      }
    }
  }
  const LogAxis y{std::exp2(std::floor(std::log2(least))), std::exp2(std::ceil(std::log2(most))),
                  panel_height - 46, 34};
  std::string svg = fmt::format(
      R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Speed-up against devices" font-size="13">)"
      "\n",
      2 * panel_width + legend_width, panel_height);
  for (double left = 0; const auto& [study, title] : studies) {
    const LogAxis x{1, std::max<double>(2, *counts.rbegin()), left + 50, left + panel_width - 24};
    svg += draw_frame(x, y, counts, title);
    for (std::size_t i = 0; i < curves.size(); ++i)
      svg += draw_curve(x, y, curves[i].*study, colour_of(i));
    left += panel_width;
  }
  return svg + draw_legend(curves) + "</svg>\n";
}

}  // namespace bench
