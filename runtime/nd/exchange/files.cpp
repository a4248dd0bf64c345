#include "runtime/api/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <spillway/array/files.hpp>

#include "runtime/interop/streams.hpp"
#include "runtime/io/files/npy/archive.hpp"
#include "runtime/io/files/recognise.hpp"
#include "runtime/io/files/sink.hpp"
#include "runtime/io/files/unpack.hpp"
#include "runtime/io/files/write/npz_writer.hpp"
#include "runtime/nd/exchange/folding.hpp"

namespace spillway {
namespace {

namespace nd = runtime::nd;

/// Folds the source as a new array is, and gives the frame in which its cells then lie.
nd::Dimensions fold_source(const std::filesystem::path& path, files::ArraySource& source) {
  const Shape& shape = source.shape();
  try {
    nd::checked_size("read_array", shape);
  } catch (const ShapeError& error) {
    files::fail_file(path.string(), error.what());
  }
  const runtime::Folding folding = nd::usual_folding(shape);
  source.fold(folding.rows, folding.cols);
  if (!source.is_fortran_order() || folding.cols <= 1) return nd::usual_frame(shape);
  nd::AxisList down = nd::axes_between(0, folding.inner_axis());
  std::ranges::reverse(down);
  return nd::frame_of(shape, down, {folding.inner_axis()});
}

}  // namespace

Array read_array(Runtime& owner, const std::filesystem::path& path, const ReadOptions& options,
                 std::optional<DType> type) {
  if (type) std::ignore = info_of(*type);
  const runtime::EnginePtr& engine = detail::StreamAccess::engine(owner);
  const files::Source source =
      detail::open_on_ranks(*engine, type, path, options, files::Wanted::array);
  const auto* dense = std::get_if<std::unique_ptr<files::DenseSource>>(&source);
  if (auto* array = dense != nullptr ? dynamic_cast<files::ArraySource*>(dense->get()) : nullptr) {
    nd::Dimensions frame = fold_source(path, *array);
    return nd::wrap("read_array", {detail::load_source(engine, path, source), std::move(frame)});
  }
  const detail::Handle matrix = detail::to_dense(detail::load_source(engine, path, source));
  return nd::wrap("read_array", nd::from_matrix(matrix, {rows(matrix), cols(matrix)}, {0}, {1}));
}

void write(const std::filesystem::path& path, const Array& array, const WriteOptions& options) {
  nd::Shaped cells = nd::open("write", array);
  const Format format = files::format_to_write(path, options);
  if (format == Format::npy || format == Format::npz) {
    const detail::OutgoingArray outgoing{nd::in_row_major(std::move(cells)), array.shape()};
    return detail::write_numpy(path, format, {&outgoing, 1});
  }
  if (array.ndim() > 2) {
    throw ShapeError{
        fmt::format("write: text has two axes, too few for {}; write .npy, or reshape it",
                    nd::describe(array))};
  }
  const nd::AxisList across = nd::axes_between(1, array.ndim());
  const detail::Handle matrix =
      nd::to_matrix(std::move(cells), nd::axes_besides(across, array.ndim()), across);
  detail::write(path, matrix, options);
}

void write_npz(const std::filesystem::path& path, const std::vector<NamedArray>& arrays) {
  if (arrays.empty()) throw ArgumentError{"write_npz: there is no array to write"};
  std::set<std::string_view> names;
  std::vector<detail::OutgoingArray> outgoing;
  for (const auto& [name, array] : arrays) {
    if (!files::NpzWriter::takes_name(name)) {
      throw ArgumentError{
          fmt::format("write_npz: {} is no name; one has 1 to 65531 bytes of UTF-8, and no NUL",
                      files::excerpt(name))};
    }
    if (!names.insert(name).second) {
      throw ArgumentError{fmt::format("write_npz: two arrays are named {}", files::excerpt(name))};
    }
    nd::check_together("write_npz", arrays[0].array, array);
    outgoing.push_back({nd::in_row_major(nd::open("write_npz", array)), array.shape(), name});
  }
  detail::write_numpy(path, files::format_to_write(path, {.format = Format::npz}), outgoing);
}

std::vector<std::string> npz_names(const std::filesystem::path& path) {
  files::File file = files::open_unpacked(path, {}, false, std::nullopt);
  if (files::recognise(file, Format::npz) != Format::npz) {
    file.fail("is a .npy file, whose one array has no name");
  }
  return files::NpzArchive(std::move(file), {}).names();
}

}  // namespace spillway
