// Runtimes, their settings, and what they show of their work.
#include <nanobind/stl/string_view.h>

#include <memory>
#include <sstream>
#include <utility>

#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

void bind_options(nb::module_& module) {
  nb::enum_<Eviction>(module, "Eviction")
      .value("planned", Eviction::planned)
      .value("lru", Eviction::lru)
      .value("mru", Eviction::mru)
      .value("lfu", Eviction::lfu)
      .value("min_evict", Eviction::min_evict);
  nb::enum_<Transport>(module, "Transport")
      .value("auto", Transport::automatic)
      .value("nccl", Transport::nccl)
      .value("mpi", Transport::mpi);
  const nb::class_<Bytes> opaque(module, "Bytes");
  module.def("parse_bytes", parse_bytes);
#define SPILLWAY_FIELD(name) def_rw(#name, &Options::name)
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .SPILLWAY_FIELD(devices)
      .SPILLWAY_FIELD(split)
      .SPILLWAY_FIELD(device_memory)
      .SPILLWAY_FIELD(host_memory)
      .SPILLWAY_FIELD(lend_memory)
      .SPILLWAY_FIELD(disk_space)
      .SPILLWAY_FIELD(spill_dir)
      .SPILLWAY_FIELD(block_size)
      .SPILLWAY_FIELD(eviction)
      .SPILLWAY_FIELD(stats)
      .SPILLWAY_FIELD(trace)
      .SPILLWAY_FIELD(cache_dir)
      .SPILLWAY_FIELD(fusion)
      .SPILLWAY_FIELD(transport)
      .SPILLWAY_FIELD(standalone)
      .SPILLWAY_FIELD(peer_access);
#undef SPILLWAY_FIELD
}

nb::dict stats_of(const Runtime& runtime) {
  const Stats stats = without_lock([&] { return runtime.stats(); });
  nb::dict counts;
#define SPILLWAY_COUNT(name) counts[#name] = nb::cast(stats.name)
  SPILLWAY_COUNT(tasks);
  SPILLWAY_COUNT(evictions);
  SPILLWAY_COUNT(bytes_to_device);
  SPILLWAY_COUNT(bytes_to_host);
  SPILLWAY_COUNT(bytes_between_devices);
  SPILLWAY_COUNT(bytes_to_other_ranks);
  SPILLWAY_COUNT(bytes_to_disk);
  SPILLWAY_COUNT(bytes_from_disk);
  SPILLWAY_COUNT(bytes_evicted_to_peers);
  SPILLWAY_COUNT(bytes_evicted_to_other_ranks);
  SPILLWAY_COUNT(peak_device_bytes);
  SPILLWAY_COUNT(peak_host_bytes);
  SPILLWAY_COUNT(tasks_per_device);
  SPILLWAY_COUNT(bytes_over_nccl);
  SPILLWAY_COUNT(bytes_over_mpi);
  SPILLWAY_COUNT(bytes_from_other_ranks);
  SPILLWAY_COUNT(remote_fetches);
  SPILLWAY_COUNT(schedules_built);
  SPILLWAY_COUNT(schedules_replayed);
  SPILLWAY_COUNT(bytes_written);
  SPILLWAY_COUNT(meetings);
  SPILLWAY_COUNT(exchanges);
  SPILLWAY_COUNT(tasks_planned_for_others);
#undef SPILLWAY_COUNT
  return counts;
}

/// One that spans ranks is never destroyed, since they would not agree on when.
Runtime started(Runtime runtime) {
  static auto* const spanning = new std::vector<Runtime>;
  if (runtime.ranks() > 1) {
    const nb::gil_scoped_acquire lock;
    spanning->push_back(another_handle(runtime));
  }
  return runtime;
}

/// Every rank's bytes, one after another in the order of the ranks.
nb::bytes joined_bytes(Runtime& runtime, const nb::bytes& own) {
  const std::span cells(static_cast<const std::uint8_t*>(own.data()), own.size());
  const auto joined = without_lock([&] {
    return runtime.from_local_rows<std::uint8_t>(std::ssize(cells), 1, cells).to_vector();
  });
  return nb::bytes(joined.data(), joined.size());
}

/// A `Label` that a `with` statement ends.
struct OpenLabel {
  std::optional<Label> label;
};

}  // namespace

void bind_runtime(nb::module_& module) {
  bind_options(module);
  nb::class_<Runtime>(module, "Runtime")
      .def("is_same", [](const Runtime& self, const Runtime& other) { return self == other; })
      .def("rank", &Runtime::rank)
      .def("ranks", &Runtime::ranks)
      .def("device_names", &Runtime::device_names)
      .def("on_gpu", &Runtime::on_gpu)
      .def("describe", &Runtime::describe)
      .def("stats", stats_of, nb::sig("def stats(self, /) -> dict[str, typing.Any]"))
      .def("reset_stats", &Runtime::reset_stats, unlocked)
      .def("wait", &Runtime::wait, unlocked)
      .def("release_cached_memory", &Runtime::release_cached_memory, unlocked)
      .def("joined_bytes", joined_bytes);
  module.def("start", [](const Options& options) { return started(Runtime(options)); }, unlocked);
  module.def(
      "start_on",
      [](const Options& options, std::uintptr_t communicator) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how mpi4py gives its address
        return started(detail::runtime_on(reinterpret_cast<const void*>(communicator), options));
      },
      unlocked);
  module.def("leave_mpi", detail::leave_mpi, unlocked);
  module.def("runtime_of", [](const View& x) { return another_handle(x.runtime()); });

  module.def("eval", [](const std::vector<View>& arrays) { eval(read_all(arrays)); }, unlocked);
  module.def(
      "explain",
      [](const Array& x) {
        std::ostringstream text;
        explain(x, text);
        return text.str();
      },
      unlocked);
  nb::class_<OpenLabel>(module, "Label")
      .def("__init__",
           [](OpenLabel* self, const Runtime& runtime, std::string_view text) {
             (new (self) OpenLabel)->label.emplace(runtime, text);
           })
      .def("end", [](OpenLabel& self) { self.label.reset(); });
}

}  // namespace spillway::python
