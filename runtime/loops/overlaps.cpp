#include "runtime/loops/overlaps.hpp"

#include <map>
#include <numeric>

namespace spillway::runtime {

std::optional<std::pair<std::size_t, std::size_t>> find_overlap(const std::vector<Rect>& rects) {
  std::vector<std::size_t> from_top(rects.size());
  std::iota(from_top.begin(), from_top.end(), 0);
  std::ranges::sort(from_top, {}, [&](std::size_t i) { return std::pair(rects[i].rows.begin, i); });
  // The latest rectangle in each run of columns, by where that ends. One that is replaced has ended
  // above its successor, and so above every later one.
  std::map<Index, std::size_t> latest;
  for (const std::size_t i : from_top) {
    const Rect& rect = rects[i];
    auto met = latest.upper_bound(rect.cols.begin);
    for (; met != latest.end() && rects[met->second].cols.begin < rect.cols.end;
         met = latest.erase(met)) {
      if (rects[met->second].rows.end > rect.rows.begin) return std::minmax(met->second, i);
    }
    latest.emplace_hint(met, rect.cols.end, i);
  }
  return std::nullopt;
}

std::vector<Rect> without_overlaps(const std::vector<Rect>& rects) {
  std::vector<Rect> kept;
  for (const Rect& later : rects) {
    for (const Rect& earlier : std::exchange(kept, {later})) {
      const Rect shared = earlier.overlap(later);
      if (shared.empty()) {
        kept.push_back(earlier);
        continue;
      }
      for (const Rect& rest : {Rect{{earlier.rows.begin, shared.rows.begin}, earlier.cols},
                               Rect{{shared.rows.end, earlier.rows.end}, earlier.cols},
                               Rect{shared.rows, {earlier.cols.begin, shared.cols.begin}},
                               Rect{shared.rows, {shared.cols.end, earlier.cols.end}}}) {
        if (!rest.empty()) kept.push_back(rest);
      }
    }
  }
  return kept;
}

}  // namespace spillway::runtime
