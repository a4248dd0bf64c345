// The entry points that make sparse matrices and read them back.
#include <fmt/format.h>

#include <spillway/errors.hpp>
#include <spillway/runtime.hpp>

#include "runtime/graph/checks.hpp"
#include "runtime/io/host_transfer.hpp"
#include "runtime/io/local_rows.hpp"
#include "runtime/io/posed_sparse.hpp"
#include "runtime/io/sparse_transfer.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/indices.hpp"
#include "runtime/ops/sparse/operations.hpp"

namespace spillway {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

Handle Runtime::upload_csr(ElementType type, Index rows, Index cols, std::span<const Index> offsets,
                           std::span<const Index> columns, std::span<const std::byte> values) {
  constexpr std::string_view name = "from_csr";
  const bool together = engine()->together() != nullptr;
  if (together) {
    require_same_input(*engine_->cluster(), name, type, rows, cols,
                       {std::as_bytes(offsets), std::as_bytes(columns), values});
  }
  std::ignore = new_layout(name, *engine_, type, rows, cols);
  check_csr(name, rows, cols, offsets, columns, values.size() / size_of(type));
  if (engine_->is_posing()) return sparse::pose_csr(engine_, {type, rows, cols}, offsets, columns);
  const Index share = together ? device::ceil_div<Index>(std::ssize(columns), ranks()) : 0;
  Span mine{0, std::ssize(columns)};
  if (together)
    mine = {std::min(mine.end, share * rank()), std::min(mine.end, share * (rank() + 1))};
  sparse::LocalEntries entries(engine_, {type, rows, cols});
  engine_->on_every_rank("loading a sparse matrix",
                         [&] { entries.add_csr(0, offsets, columns, values.data(), mine); });
  return entries.assemble();
}

Handle Runtime::upload_local_csr(ElementType type, Index local_rows, Index cols,
                                 std::span<const Index> offsets, std::span<const Index> columns,
                                 std::span<const std::byte> values) {
  constexpr std::string_view name = "from_local_csr";
  const std::vector<Index> starts = stack_local_rows(*engine(), name, type, local_rows, cols, [&] {
    check_csr(name, local_rows, cols, offsets, columns, values.size() / size_of(type));
  });
  sparse::LocalEntries entries(engine_, {type, starts.back(), cols});
  engine_->on_every_rank("loading a sparse matrix", [&] {
    entries.add_csr(starts[rank()], offsets, columns, values.data(), {0, std::ssize(columns)});
  });
  return entries.assemble();
}

namespace detail {

bool is_sparse(const Handle& matrix) { return matrix.node && matrix.node->sparse() != nullptr; }

Handle to_dense(const Handle& matrix) {
  return call("to_dense", {&matrix}, [&] { return sparse::as_dense(matrix); });
}

Handle to_sparse(const Handle& matrix) {
  return call("to_sparse", {&matrix}, [&] {
    if (const ElementType type = matrix.node->type(); !kernels::is_working_type(type)) {
      throw ArgumentError{
          fmt::format("to_sparse: a sparse matrix has cells of float, double or Index, not {}. "
                      "Cast them first",
                      kernels::name_of(type))};
    }
    return sparse::sparsify(matrix);
  });
}

Handle from_coo(Index rows, Index cols, const Handle& row, const Handle& col, const Handle& value) {
  return call("from_coo", {&value, &row, &col},
              [&] { return sparse::from_coo("from_coo", rows, cols, row, col, value); });
}

Handle one_hot(const Handle& labels, Index classes, ElementType type) {
  return call("one_hot", {&labels}, [&] {
    std::ignore = new_layout("one_hot", *labels.node->engine(), type, 0, classes);
    return sparse::one_hot(checked_indices("one_hot", "class", labels, classes), classes, type);
  });
}

void read_csr(const Handle& matrix, std::vector<Index>& offsets, std::vector<Index>& columns,
              const std::function<void(std::span<const std::byte>)>& append_values) {
  const CallScope scope("to_csr", {&matrix});
  const sparse::Tiles tiles = sparse::upright(is_sparse(matrix) ? matrix : to_sparse(matrix));
  offsets.reserve(tiles.rows + 1);
  offsets.push_back(0);
  columns.reserve(tiles.entries());
  sparse::for_each_band(tiles, [&](const sparse::Band& band) {
    for (const Index end : std::span(band.offsets).subspan(1)) {
      offsets.push_back(std::ssize(columns) + end);
    }
    columns.insert(columns.end(), band.columns.begin(), band.columns.end());
    append_values(band.values);
  });
}

}  // namespace detail
}  // namespace spillway
