// Options as users write them: parsing the variables, and checking the values.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <spillway/errors.hpp>

#include "device/environment.hpp"
#include "device/sizes.hpp"
#include "runtime/core/settings.hpp"

namespace spillway::runtime {
namespace {

using device::environment;

constexpr std::uint64_t smallest_block_bytes = 64;
/// So that a block's cells can be counted in 32 bits.
constexpr std::uint64_t largest_block_bytes = 4 * device::gib;

std::string lower_case(std::string text) {
  for (char& letter : text) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return text;
}

std::optional<Bytes> parse_size(const std::string& text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (error != std::errc{} || !(number >= 0)) return std::nullopt;
  const std::string unit = lower_case({rest != end && *rest == ' ' ? rest + 1 : rest, end});
  if (unit.empty() || unit == "b") {
    if (number != std::floor(number)) return std::nullopt;
  } else {
    const std::size_t power = std::string_view("kmgt").find(unit[0]);
    const std::string_view suffix = std::string_view(unit).substr(1);
    if (power == std::string_view::npos || !(suffix.empty() || suffix == "b" || suffix == "ib")) {
      return std::nullopt;
    }
    number = std::ldexp(number, 10 * (static_cast<int>(power) + 1));
  }
  if (number >= 0x1p62) return std::nullopt;
  return Bytes(static_cast<std::uint64_t>(number));
}

std::optional<int> parse_count(const std::string& text) {
  int count = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc{} || *rest != '\0') return std::nullopt;
  return count;
}

std::optional<bool> parse_switch(const std::string& text) {
  const std::string word = lower_case(text);
  if (word == "1" || word == "true" || word == "on" || word == "yes") return true;
  if (word == "0" || word == "false" || word == "off" || word == "no") return false;
  return std::nullopt;
}

std::optional<Eviction> parse_eviction(const std::string& text) {
  constexpr std::array<std::string_view, 5> names{"planned", "lru", "mru", "lfu", "min_evict"};
  const auto* name = std::ranges::find(names, lower_case(text));
  if (name == names.end()) return std::nullopt;
  return static_cast<Eviction>(name - names.begin());
}

std::optional<Transport> parse_transport(const std::string& text) {
  const std::string word = lower_case(text);
  if (word == "auto" || word == "automatic") return Transport::automatic;
  if (word == "nccl") return Transport::nccl;
  if (word == "mpi") return Transport::mpi;
  return std::nullopt;
}

template <class T>
void fill(std::optional<T>& field, const char* variable,
          std::optional<T> (*parse)(const std::string&), const char* valid) {
  const auto text = environment(variable);
  if (field || !text) return;
  field = parse(*text);
  if (!field) {
    throw ArgumentError{fmt::format("{} is \"{}\"; valid values are {}", variable, *text, valid)};
  }
}

void check_size(const std::optional<Bytes>& size, const char* name, std::uint64_t least,
                std::uint64_t most) {
  if (!size || (size->count >= least && size->count <= most)) return;
  throw ArgumentError{fmt::format("{} is {}; valid values are {} to {}, written like 512MiB", name,
                                  device::format_bytes(size->count), device::format_bytes(least),
                                  device::format_bytes(most))};
}

}  // namespace

Options with_environment(Options options) {
  constexpr const char* sizes =
      "a number of bytes, or a number and K, M, G or T (KiB, MiB, GiB, TiB), such as 8G or 512MiB";
  constexpr const char* switches = "1, true, on or yes, and 0, false, off or no";
  if (!options.devices) options.devices = environment("SPILLWAY_DEVICES");
  if (!options.spill_dir) options.spill_dir = environment("SPILLWAY_SPILL_DIR");
  if (!options.trace) options.trace = environment("SPILLWAY_TRACE");
  if (!options.cache_dir) options.cache_dir = environment("SPILLWAY_CACHE_DIR");
  fill(options.split, "SPILLWAY_SPLIT", parse_count, "whole numbers from 1 to 64");
  fill(options.device_memory, "SPILLWAY_DEVICE_MEMORY", parse_size, sizes);
  fill(options.host_memory, "SPILLWAY_HOST_MEMORY", parse_size, sizes);
  fill(options.lend_memory, "SPILLWAY_LEND_MEMORY", parse_size, sizes);
  fill(options.disk_space, "SPILLWAY_DISK_SPACE", parse_size, sizes);
  fill(options.block_size, "SPILLWAY_BLOCK_SIZE", parse_size, sizes);
  fill(options.eviction, "SPILLWAY_EVICTION", parse_eviction,
       "planned, lru, mru, lfu and min_evict");
  fill(options.stats, "SPILLWAY_STATS", parse_switch, switches);
  fill(options.fusion, "SPILLWAY_FUSION", parse_switch, switches);
  fill(options.transport, "SPILLWAY_TRANSPORT", parse_transport, "auto, nccl and mpi");
  fill(options.standalone, "SPILLWAY_STANDALONE", parse_switch, switches);
  fill(options.peer_access, "SPILLWAY_PEER_ACCESS", parse_switch, switches);

  constexpr std::uint64_t most = std::uint64_t{1} << 62U;
  check_size(options.device_memory, "device_memory (SPILLWAY_DEVICE_MEMORY)", device::kib, most);
  check_size(options.host_memory, "host_memory (SPILLWAY_HOST_MEMORY)", 0, most);
  check_size(options.lend_memory, "lend_memory (SPILLWAY_LEND_MEMORY)", 0, most);
  check_size(options.disk_space, "disk_space (SPILLWAY_DISK_SPACE)", 0, most);
  check_size(options.block_size, "block_size (SPILLWAY_BLOCK_SIZE)", smallest_block_bytes,
             largest_block_bytes);
  return options;
}

}  // namespace spillway::runtime

spillway::Bytes spillway::parse_bytes(const std::string& text) {
  if (const std::optional<Bytes> size = runtime::parse_size(text)) return *size;
  throw ArgumentError{
      fmt::format("'{}' is not a size; valid values are such as 8G, 512MiB or 1000000", text)};
}
