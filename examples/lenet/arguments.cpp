#include "arguments.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstddef>
#include <map>
#include <stdexcept>

namespace lenet {
namespace {

int parse_count(std::string_view option, std::string_view word) {
  int count = 0;
  const char* const end = word.data() + word.size();
  const auto parsed = std::from_chars(word.data(), end, count);
  if (parsed.ec != std::errc{} || parsed.ptr != end || count <= 0) {
    throw std::invalid_argument{
        fmt::format("{} needs a positive whole number, not '{}'", option, word)};
  }
  return count;
}

}  // namespace

Arguments parse_arguments(const std::vector<std::string_view>& words) {
  Arguments arguments;
  const std::map<std::string_view, std::int64_t*> counts{{"--epochs", &arguments.epochs},
                                                         {"--steps", &arguments.steps},
                                                         {"--batch-size", &arguments.batch_size},
                                                         {"--test-images", &arguments.test_images}};
  bool has_data = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "-h" || word == "--help") {
      arguments.help = true;
    } else if (counts.contains(word)) {
      ++i;
      *counts.at(word) = parse_count(word, i < words.size() ? words[i] : "");
    } else if (word.starts_with('-') || has_data) {
      throw std::invalid_argument{fmt::format("unexpected argument '{}'; see --help", word)};
    } else {
      arguments.data = word;
      has_data = true;
    }
  }
  return arguments;
}

}  // namespace lenet
