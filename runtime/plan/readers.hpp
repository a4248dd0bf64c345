#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace spillway::runtime {

/// The kernels and operations that would read a term, and so how often it is computed unless kept.
class Readers {
 public:
  struct Reader {
    /// Equal for uses that share the computation: in one kernel, through one view.
    std::uint64_t identity = 0;
    double passes = 0;
    /// It takes the term's cells from a block, and cannot compute them on its way.
    bool pulls = false;
  };

  void add(const Reader& reader) {
    constexpr std::size_t most_told_apart = 16;
    const auto same = std::ranges::find(all_, reader.identity, &Reader::identity);
    if (same != all_.end()) {
      same->passes = std::max(same->passes, reader.passes);
    } else if (all_.size() == most_told_apart) {
      all_.back().passes += reader.passes;
    } else {
      all_.push_back(reader);
    }
  }

  [[nodiscard]] const std::vector<Reader>& all() const { return all_; }
  [[nodiscard]] bool any_pulls() const { return std::ranges::any_of(all_, &Reader::pulls); }
  [[nodiscard]] double passes() const {
    double total = 0;
    for (const Reader& reader : all_) total += reader.passes;
    return total;
  }

 private:
  std::vector<Reader> all_;
};

}  // namespace spillway::runtime
