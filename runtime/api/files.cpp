// Between the file layer and blocks.
#include "runtime/api/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <spillway/errors.hpp>
#include <spillway/files.hpp>
#include <spillway/runtime.hpp>

#include "runtime/api/narrow_entries.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/io/bands.hpp"
#include "runtime/io/files/file.hpp"
#include "runtime/io/files/sink.hpp"
#include "runtime/io/files/write/npz_writer.hpp"
#include "runtime/io/sparse_transfer.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/sparse/operations.hpp"

namespace spillway {
namespace {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

constexpr std::string_view reading = "reading a file";
constexpr std::string_view writing = "writing a file";

/// Each rank parses the rows of the blocks that it owns.
Handle load(const EnginePtr& engine, const std::filesystem::path& /*path*/,
            files::DenseSource& source) {
  const Layout layout = new_layout("read", *engine, source.type(), source.rows(), source.cols());
  return from_bands(engine, reading, source.type(), layout,
                    source.reads_whole_rows() ? BandWidth::whole_rows : BandWidth::any,
                    [&](const Rect& band, std::span<std::byte> cells) {
                      source.read(band.rows.begin, band.rows.end, band.cols.begin, band.cols.end,
                                  cells.data());
                    });
}

Handle load(const EnginePtr& engine, const std::filesystem::path& path,
            files::SparseSource& source) {
  const ElementType type = source.type();
  const Index cols = source.cols();
  std::ignore = new_layout("read", *engine, type, source.rows(), cols);
  sparse::LocalEntries entries(engine, {detail::entry_type(type), source.rows(), cols});
  files::Entries batch;
  files::Entries next;
  const auto write_keys = [&](Index first, std::span<Index> keys) {
    for (Index& key : keys) {
      key = batch.rows[first] * cols + batch.cols[first];
      ++first;
    }
  };
  const auto has_more = [&] {
    try {
      return source.next(next);
    } catch (const FileError&) {
      return false;  // `finish` throws the file's first, on every rank.
    }
  };
  engine->on_every_rank(reading, [&] {
    for (bool more = has_more(); more;) {
      std::swap(batch, next);
      std::future<bool> parsed = std::async(std::launch::async, has_more);
      detail::widen_entries(type, batch.values);
      entries.add(std::ssize(batch.rows), write_keys, batch.values.data());
      more = parsed.get();
    }
  });
  source.finish();
  Handle matrix = entries.assemble();
  if (source.is_boolean()) matrix = detail::unary(detail::Operation::sign, std::move(matrix));
  if (!kernels::is_working_type(type)) matrix = detail::narrow_entries(path, matrix, type);
  if (!source.prefers_dense()) return matrix;
  Handle dense = sparse::as_dense(matrix);
  evaluate(dense);
  return dense;
}

/// Runs `work` on the rank that writes. If it throws, so does this on all.
void on_writer(Engine& engine, const std::function<void()>& work) {
  const bool writes = engine.together() == nullptr || engine.rank() == 0;
  engine.on_every_rank(writing, [&] {
    if (writes) work();
  });
}

void write_npy(Engine& engine, const std::filesystem::path& path,
               const detail::OutgoingArray& array) {
  std::unique_ptr<files::Sink> sink;
  on_writer(engine,
            [&] { sink = files::open_npy_sink(path, array.cells.node->type(), array.shape); });
  to_bands_in_order(array.cells, writing, BandWidth::any, [&](const Rect& band, auto cells) {
    sink->write_dense(band.cells(), cells.data());
  });
  on_writer(engine, [&] { sink->commit(); });
}

void write_archive(Engine& engine, const std::filesystem::path& path,
                   std::span<const detail::OutgoingArray> arrays) {
  std::unique_ptr<files::NpzWriter> archive;
  on_writer(engine, [&] { archive = std::make_unique<files::NpzWriter>(path); });
  for (const detail::OutgoingArray& array : arrays) {
    on_writer(engine, [&] { archive->add(array.name, array.cells.node->type(), array.shape); });
    to_bands_in_order(array.cells, writing, BandWidth::any,
                      [&](const Rect& /*band*/, auto cells) { archive->append(cells); });
  }
  on_writer(engine, [&] { archive->commit(); });
}

}  // namespace

files::Source detail::open_on_ranks(Engine& engine, std::optional<ElementType> type,
                                    const std::filesystem::path& path, const ReadOptions& options,
                                    files::Wanted wanted) {
  files::Share share;
  if (scheduler::Cluster* cluster = engine.together()) {
    share = {cluster->rank(), cluster->size(), [cluster](const device::Message& mine) {
               std::vector<device::Message> parts;
               for (const auto its : cluster->rounds().gather(reading, mine))
                 parts.emplace_back(its.begin(), its.end());
               return parts;
             }};
  }
  return files::open_source(path, options, type, share,
                            {.scratch_folder = engine.settings().memory.spill_dir}, wanted);
}

Handle detail::load_source(const EnginePtr& engine, const std::filesystem::path& path,
                           const files::Source& source) {
  try {
    return std::visit([&](const auto& opened) { return load(engine, path, *opened); }, source);
  } catch (const ShapeError& error) {
    throw FileError{fmt::format("{}: {}", path.string(), error.what())};
  }
}

Handle Runtime::read_file(ElementType type, const std::filesystem::path& path,
                          const ReadOptions& options) {
  return load_source(engine(), path,
                     open_on_ranks(*engine(), type, path, options, files::Wanted::matrix));
}

Handle Runtime::read_table_file(ElementType type, const std::filesystem::path& path,
                                const ReadOptions& options, std::vector<std::string>& names,
                                std::vector<std::vector<std::string>>& labels) {
  const files::Source source = open_on_ranks(*engine(), type, path, options, files::Wanted::table);
  files::Captions captions = std::get<std::unique_ptr<files::DenseSource>>(source)->captions();
  names = std::move(captions.names);
  labels = std::move(captions.labels);
  return load_source(engine_, path, source);
}

Index detail::position_of(const std::vector<std::string>& names, std::string_view name) {
  const auto count = std::ranges::count(names, name);
  if (count == 1) return std::ranges::find(names, name) - names.begin();
  throw ArgumentError{fmt::format("CsvTable: {} names {} columns of the table ({})",
                                  files::excerpt_of_name(name), count, files::excerpts(names))};
}

void detail::write_numpy(const std::filesystem::path& path, Format format,
                         std::span<const OutgoingArray> arrays) {
  std::vector<const Handle*> matrices;
  for (const OutgoingArray& array : arrays) matrices.push_back(&array.cells);
  const CallScope scope("write", matrices);
  Engine& engine = *arrays[0].cells.node->engine();
  engine.refuse_if_posing("write");
  if (format == Format::npy) return write_npy(engine, path, arrays[0]);
  write_archive(engine, path, arrays);
}

void detail::write(const std::filesystem::path& path, const Handle& matrix,
                   const WriteOptions& options) {
  const CallScope scope("write", {&matrix});
  Engine& engine = *matrix.node->engine();
  engine.refuse_if_posing("write");
  const bool is_sparse = sparse::is_sparse(matrix);
  Format format{};
  engine.on_every_rank(writing, [&] { format = files::format_to_write(path, options); });
  if (!is_sparse && (format == Format::npy || format == Format::npz)) {
    const OutgoingArray array{matrix, {rows(matrix), cols(matrix)}};
    return write_numpy(path, format, {&array, 1});
  }
  const auto entries = is_sparse ? std::optional(sparse::count_nonzero(matrix)) : std::nullopt;
  std::unique_ptr<files::Sink> sink;
  on_writer(engine, [&] {
    sink =
        files::open_sink(path, options, matrix.node->type(), rows(matrix), cols(matrix), entries);
  });
  if (is_sparse) {
    sparse::for_each_band(sparse::upright(matrix), [&](const sparse::Band& band) {
      on_writer(engine,
                [&] { sink->write_sparse(band.offsets, band.columns, band.values.data()); });
    });
  } else if (cols(matrix) == 0) {
    on_writer(engine, [&] { sink->write_dense(rows(matrix), nullptr); });
  } else {
    to_bands_in_order(matrix, writing, BandWidth::whole_rows, [&](const Rect& band, auto cells) {
      sink->write_dense(band.rows.size(), cells.data());
    });
  }
  on_writer(engine, [&] { sink->commit(); });
}

}  // namespace spillway
