#include "arguments.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstddef>
#include <stdexcept>

namespace classify {
namespace {

double parse_penalty(std::string_view word) {
  double penalty = 0;
  const char* const end = word.data() + word.size();
  const auto parsed = std::from_chars(word.data(), end, penalty);
  if (parsed.ec != std::errc{} || parsed.ptr != end || !std::isfinite(penalty) || penalty <= 0) {
    throw std::invalid_argument{fmt::format("--penalty needs a positive number, not '{}'", word)};
  }
  return penalty;
}

}  // namespace

Arguments parse_arguments(const std::vector<std::string_view>& words) {
  Arguments arguments;
  bool has_data = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "-h" || word == "--help") {
      arguments.help = true;
    } else if (word == "--penalty") {
      ++i;
      arguments.penalties.push_back(parse_penalty(i < words.size() ? words[i] : ""));
    } else if (word.starts_with('-') || has_data) {
      throw std::invalid_argument{fmt::format("unexpected argument '{}'; see --help", word)};
    } else {
      arguments.data = word;
      has_data = true;
    }
  }
  if (arguments.penalties.empty()) arguments.penalties = {0.1, 1, 10, 100, 1000, 10000};
  return arguments;
}

}  // namespace classify
