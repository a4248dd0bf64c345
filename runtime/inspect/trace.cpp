#include "runtime/inspect/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "device/failure.hpp"
#include "runtime/io/files/write/replacement.hpp"

namespace spillway::runtime {
namespace {

using device::Timeline;

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// What turns the timeline's clock into the time of day, by which hosts agree.
std::int64_t clock_offset() {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return now.count() - Timeline::now();
}

/// The viewer's ids have 32 bits, and none may serve twice. A rank's host, devices and lanes take
/// consecutive ones.
Index id_count(const Engine& engine, const Timeline::Contents& contents) {
  return static_cast<Index>(1 + engine.pool().size() + contents.lanes.size());
}

/// This rank's events, each after a comma. A device is a process to the viewer, and so is the host.
std::string events_of(const Engine& engine, const Timeline::Contents& contents, std::int64_t offset,
                      Index first_id) {
  std::string text;
  const auto out = std::back_inserter(text);
  const auto process_of = [&](std::size_t lane) {
    return first_id + contents.lanes[lane].device.value_or(-1) + 1;
  };
  const auto thread_of = [&](std::size_t lane) {
    return first_id + static_cast<Index>(1 + engine.pool().size() + lane);
  };
  const auto name = [&](std::string_view what, std::size_t lane, const std::string& given) {
    fmt::format_to(out,
                   ",\n"
                   R"({{"ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":{}}}}})",
                   what, process_of(lane), thread_of(lane), json_string(given));
  };
  std::set<std::size_t> lanes;
  std::set<Index> processes;
  for (const auto& [lane, title, size_bytes, tasks, start, end] : contents.intervals) {
    const std::optional<int> device = contents.lanes[lane].device;
    if (processes.insert(process_of(lane)).second) {
      name("process", lane,
           device ? fmt::format("rank {}, device {}: {}", engine.rank(), *device,
                                engine.pool()[*device].properties().name)
                  : fmt::format("rank {}, host", engine.rank()));
    }
    if (lanes.insert(lane).second) name("thread", lane, contents.lanes[lane].name);
    fmt::format_to(out,
                   ",\n"
                   R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},)"
                   R"("args":{{"bytes":{},"tasks":{}}}}})",
                   json_string(title), process_of(lane), thread_of(lane),
                   1e-3 * static_cast<double>(start + offset),
                   1e-3 * static_cast<double>(end - start), size_bytes, tasks);
  }
  if (contents.dropped > 0) {
    fmt::print(stderr, "spillway: rank {}'s trace has its first {} events, and lacks {} more\n",
               engine.rank(), contents.intervals.size(), contents.dropped);
  }
  return text;
}

void write_events(const std::filesystem::path& path, const std::vector<std::string>& parts) {
  files::Replacement trace(path);
  trace.file().append(R"({"traceEvents":[)");
  std::size_t skipped = 1;  // The first comma.
  for (const std::string_view part : parts) {
    if (!part.empty()) trace.file().append(part.substr(std::exchange(skipped, 0)));
  }
  trace.file().append("\n]}\n");
  trace.commit();
}

/// On rank 0, every rank's events, with times from the start of the earliest.
std::vector<std::string> collect(Engine& engine, scheduler::Cluster& cluster) {
  constexpr std::string_view doing = "writing the trace";
  Timeline::Contents contents;
  const auto starts = cluster.gather(doing, [&](device::Packer& mine) {
    contents = engine.timeline()->contents();
    mine.put(engine.timeline()->start() + clock_offset()).put(id_count(engine, contents));
  });
  Index origin = std::numeric_limits<Index>::max();
  Index first_id = 1;
  for (int rank = 0; rank < engine.ranks(); ++rank) {
    device::Unpacker its(starts[rank]);
    origin = std::min(origin, its.get<Index>());
    if (rank < engine.rank()) first_id += its.get<Index>();
  }
  std::string own = events_of(engine, contents, clock_offset() - origin, first_id);
  const auto sizes = cluster.gather(doing, [&](device::Packer& mine) { mine.put(own.size()); });
  const auto parcel = [](int rank, std::string& text) {
    return device::Parcel{rank, reinterpret_cast<std::byte*>(text.data()), text.size()};
  };
  std::vector<std::string> parts(engine.rank() == 0 ? engine.ranks() : 0);
  std::vector<device::Parcel> sends;
  std::vector<device::Parcel> receives;
  if (engine.rank() != 0 && !own.empty()) sends.push_back(parcel(0, own));
  for (int rank = 1; rank < std::ssize(parts); ++rank) {
    parts[rank].resize(device::Unpacker(sizes[rank]).get<std::size_t>());
    if (!parts[rank].empty()) receives.push_back(parcel(rank, parts[rank]));
  }
  cluster.deliver(sends, receives);
  if (!parts.empty()) parts[0] = std::move(own);
  return parts;
}

}  // namespace

void check_trace_path(const std::filesystem::path& path) { const files::Replacement trial(path); }

void write_trace(Engine& engine, const std::filesystem::path& path) {
  std::filesystem::path own_path = path;
  if (scheduler::Cluster* cluster = engine.cluster()) {
    std::vector<std::string> parts;
    if (!scheduler::Alone::now() &&
        !device::failure_in([&] { parts = collect(engine, *cluster); })) {
      if (engine.rank() == 0) write_events(path, parts);
      return;
    }
    own_path.replace_extension(fmt::format("{}{}", engine.rank(), path.extension().string()));
  }
  write_events(own_path,
               {events_of(engine, engine.timeline()->contents(), -engine.timeline()->start(), 1)});
}

}  // namespace spillway::runtime
