#include <memory>
#include <spillway/collected.hpp>
#include <utility>

#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

std::vector<std::vector<Array>> run_loop(Runtime& runtime, Index count, const nb::callable& body,
                                         const ParforOptions& options) {
  const Unlocked guard;
  return runtime.parfor_map(
      0, count,
      [&](Index i) {
        const Callback callback;
        const auto results = nb::cast<std::vector<View>>(body(i));
        return without_lock([&] { return read_all(results); });
      },
      options);
}

/// A `Collector` of any type.
struct AnyCollector {
  std::shared_ptr<detail::Collection> collection;
  DType type;
};

}  // namespace

void bind_loops(nb::module_& module) {
  nb::enum_<Partitioner>(module, "Partitioner")
      .value("factoring", Partitioner::factoring)
      .value("fixed", Partitioner::fixed)
      .value("even", Partitioner::even);
  nb::class_<ParforOptions>(module, "ParforOptions")
      .def(nb::init<>())
      .def_rw("partitioner", &ParforOptions::partitioner)
      .def_rw("task_size", &ParforOptions::task_size, nb::arg().none())
      .def_rw("workers", &ParforOptions::workers, nb::arg().none())
      .def_rw("progress", &ParforOptions::progress);
  module.def("parfor", run_loop);

  nb::class_<AnyCollector>(module, "Collector")
      .def(
          "set",
          [](const AnyCollector& self, std::pair<Index, Index> rows, std::pair<Index, Index> cols,
             const Array& value) {
            detail::collect_at(self.collection, {rows.first, rows.second},
                               {cols.first, cols.second}, handle_of(value.cast(self.type)));
          },
          unlocked)
      .def(
          "add",
          [](const AnyCollector& self, const Array& value) {
            detail::collect_sum(self.collection, handle_of(value.cast(self.type)));
          },
          unlocked)
      .def(
          "result",
          [](const AnyCollector& self) {
            return array_of(detail::collected(self.collection), self.type);
          },
          unlocked);
  module.def(
      "collector",
      [](const Array& initial) {
        return AnyCollector{share_collected(initial, detail::make_collection(handle_of(initial))),
                            initial.dtype()};
      },
      unlocked);
}

}  // namespace spillway::python
