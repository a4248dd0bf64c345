#include "machine.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <string_view>

#include "ranks.hpp"

namespace bench {
namespace {

constexpr std::string_view gpu_prefix = "cuda:";

// Ordinals do not tell GPUs apart, since a launcher may show each rank another as its first. The
// driver is looked up, not linked, because the benchmark also runs where there is none.
std::optional<std::string> gpu_uuid(int ordinal) {
  const std::unique_ptr<void, int (*)(void*)> driver{dlopen("libcuda.so.1", RTLD_LAZY), dlclose};
  if (!driver) return std::nullopt;
  const auto get = reinterpret_cast<int (*)(int*, int)>(dlsym(driver.get(), "cuDeviceGet"));
  const auto get_uuid =
      reinterpret_cast<int (*)(void*, int)>(dlsym(driver.get(), "cuDeviceGetUuid_v2"));
  int device = 0;
  std::string uuid(16, '\0');
  if (get == nullptr || get_uuid == nullptr || get(&device, ordinal) != 0 ||
      get_uuid(uuid.data(), device) != 0) {
    return std::nullopt;
  }
  return uuid;
}

// The same on all ranks that use this hardware, and exact as a double.
double fingerprint(const std::string& device) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::string identity = host.data() + device;
  if (device.starts_with(gpu_prefix)) {
    identity = gpu_uuid(std::stoi(device.substr(gpu_prefix.size()))).value_or(identity);
  }
  return static_cast<double>(std::hash<std::string>{}(identity) >> 11U);
}

const char* name_of(spillway::Transport transport) {
  if (transport == spillway::Transport::automatic) return "none";
  return transport == spillway::Transport::nccl ? "nccl" : "mpi";
}

std::vector<Machine::Rank> survey_ranks(spillway::Runtime& rt, std::size_t physical) {
  const std::size_t split = rt.device_names().size() / physical;
  const Vector all =
      concatenate_ranks(rt, {static_cast<double>(physical), static_cast<double>(split)});
  std::vector<Machine::Rank> ranks;
  for (std::size_t i = 0; i < all.size(); i += 2)
    ranks.push_back({static_cast<int>(all[i]), static_cast<int>(all[i + 1])});
  return ranks;
}

std::vector<std::pair<std::string, std::string>> lines_of(const std::string& description) {
  std::vector<std::pair<std::string, std::string>> pairs;
  std::istringstream lines{description};
  for (std::string name, value;
       std::getline(lines, name, ':') && std::getline(lines >> std::ws, value);) {
    pairs.emplace_back(name, value);
  }
  return pairs;
}

}  // namespace

std::string short_name(const std::string& device) { return device.substr(0, device.find(' ')); }

// Neighbouring logical devices are different GPUs.
std::string Machine::first_devices(int count) const {
  std::string list = short_name(device_names.at(0));
  for (int i = 1; i < count; ++i)
    list += fmt::format(",{}", short_name(device_names.at(i)).substr(gpu_prefix.size()));
  return list;
}

std::string Machine::hardware() const {
  return fmt::format("{} {}{}", distinct_devices, first_devices(1) == "cpu" ? "host" : "GPU",
                     distinct_devices == 1 ? "" : "s");
}

Machine survey(const spillway::Options& options) {
  spillway::Runtime rt{options};
  std::set<double> own;
  for (const std::string& name : rt.device_names()) own.insert(fingerprint(short_name(name)));
  const Vector all = concatenate_ranks(rt, {own.begin(), own.end()});
  return {.rank = rt.rank(),
          .ranks = rt.ranks(),
          .device_names = rt.device_names(),
          .each_rank = survey_ranks(rt, own.size()),
          .devices = static_cast<int>(all.size()),
          .distinct_devices = static_cast<int>(std::set(all.begin(), all.end()).size()),
          .transport = name_of(rt.transport()),
          .setup = lines_of(rt.describe())};
}

}  // namespace bench
