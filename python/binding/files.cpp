// Files and checkpoints.
#include <spillway/array/files.hpp>
#include <spillway/checkpoint.hpp>
#include <spillway/files.hpp>

#include "python/binding/any_matrix.hpp"
#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

using Path = std::filesystem::path;
using Texts = std::vector<std::string>;

void bind_file_options(nb::module_& module) {
  nb::enum_<Format>(module, "Format")
      .value("csv", Format::csv)
      .value("npy", Format::npy)
      .value("npz", Format::npz)
      .value("matrix_market", Format::matrix_market)
      .value("libsvm", Format::libsvm);
#define SPILLWAY_FIELD(name) def_rw(#name, &ReadOptions::name)
  nb::class_<ReadOptions>(module, "ReadOptions")
      .def(nb::init<>())
      .SPILLWAY_FIELD(format)
      .SPILLWAY_FIELD(separator)
      .SPILLWAY_FIELD(header)
      .SPILLWAY_FIELD(features)
      .SPILLWAY_FIELD(skip_rows)
      .SPILLWAY_FIELD(columns)
      .SPILLWAY_FIELD(decimal_mark)
      .SPILLWAY_FIELD(skip_empty_rows)
      .SPILLWAY_FIELD(zero_based)
      .SPILLWAY_FIELD(array)
      .SPILLWAY_FIELD(text_columns)
      .SPILLWAY_FIELD(max_labels)
      .SPILLWAY_FIELD(missing)
      .SPILLWAY_FIELD(encoding);
#undef SPILLWAY_FIELD
  nb::class_<WriteOptions>(module, "WriteOptions")
      .def(nb::init<>())
      .def_rw("format", &WriteOptions::format)
      .def_rw("separator", &WriteOptions::separator)
      .def_rw("header", &WriteOptions::header)
      .def_rw("labels", &WriteOptions::labels);
}

std::tuple<Array, Texts, std::vector<Texts>> read_any_table(Runtime& owner, const Path& path,
                                                            const ReadOptions& options,
                                                            DType type) {
  const auto read = [&]<class T>(std::type_identity<T> /*cell*/) {
    auto [cells, names, labels] = owner.read_table<T>(path, options);
    return std::tuple(Array(std::move(cells)), std::move(names), std::move(labels));
  };
#define SPILLWAY_CASE(name, Cell, ...) \
  case DType::name: return read(std::type_identity<Cell>{});
  switch (type) { SPILLWAY_ELEMENT_TYPES(SPILLWAY_CASE) }
#undef SPILLWAY_CASE
  return {};
}

/// It remembers the patterns that it has loaded, so the ranks drop it together.
struct OpenCheckpoint {
  std::shared_ptr<Checkpoint> file;
};

void bind_checkpoints(nb::module_& module) {
  module.def(
      "save_checkpoint",
      [](const Path& path,
         const std::vector<std::pair<std::string, std::variant<AnyMatrix, View>>>& values) {
        std::vector<NamedMatrix> named;
        for (const auto& [name, value] : values) {
          if (const auto* view = std::get_if<View>(&value)) {
            named.emplace_back(name, view->read());
            continue;
          }
          const auto& matrix = std::get<AnyMatrix>(value);
          named.push_back(with_sparse_type(matrix.dtype(), [&, &its = name]<class T>(T /*cell*/) {
            return NamedMatrix(its, matrix.as<T>());
          }));
        }
        save(path, named);
      },
      unlocked);
  module.def(
      "open_checkpoint",
      [](Runtime& owner, const Path& path) {
        return OpenCheckpoint{
            share_collected(zeros(owner, {}), std::make_shared<Checkpoint>(owner, path))};
      },
      unlocked);
  using Self = const OpenCheckpoint&;
  nb::class_<OpenCheckpoint>(module, "Checkpoint")
      .def("names", [](Self self) { return self.file->names(); })
      .def("entry",
           [](Self self, const std::string& name) {
             const CheckpointEntry entry = self.file->entry(name);
             return std::tuple(entry.dtype, entry.shape, entry.is_sparse);
           })
      .def(
          "load_array",
          [](Self self, const std::string& name) { return View(self.file->load_array(name)); },
          unlocked)
      .def(
          "load_sparse",
          [](Self self, const std::string& name) {
            return with_sparse_type(self.file->entry(name).dtype, [&]<class T>(T /*cell*/) {
              return AnyMatrix(self.file->load<T>(name));
            });
          },
          unlocked);
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_file_options(module);
  module.def(
      "read_array",
      [](Runtime& owner, const Path& path, const ReadOptions& options, std::optional<DType> type) {
        return View(read_array(owner, path, options, type));
      },
      unlocked);
  module.def(
      "read_matrix",
      [](Runtime& owner, const Path& path, const ReadOptions& options, DType type) {
        return with_sparse_type(
            type, [&]<class T>(T /*cell*/) { return AnyMatrix(owner.read<T>(path, options)); });
      },
      unlocked);
  module.def("read_table", read_any_table, unlocked);
  module.def(
      "write_array",
      [](const Path& path, const Array& x, const WriteOptions& options) {
        write(path, x, options);
      },
      unlocked);
  module.def(
      "write_matrix",
      [](const Path& path, const AnyMatrix& x, const WriteOptions& options) {
        detail::write(path, x.handle(), options);
      },
      unlocked);
  module.def(
      "write_npz",
      [](const Path& path, const std::vector<std::pair<std::string, View>>& arrays) {
        std::vector<NamedArray> named;
        named.reserve(arrays.size());
        for (const auto& [name, view] : arrays) named.push_back({name, view.read()});
        write_npz(path, named);
      },
      unlocked);
  module.def("npz_names", npz_names, unlocked);
  bind_checkpoints(module);
}

}  // namespace spillway::python
