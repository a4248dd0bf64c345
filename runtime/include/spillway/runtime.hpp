#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <spillway/csv_table.hpp>
#include <spillway/detail/host_arrays.hpp>
#include <spillway/detail/loop_results.hpp>
#include <spillway/detail/parameters.hpp>
#include <spillway/matrix.hpp>
#include <spillway/options.hpp>
#include <spillway/parfor_options.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace spillway {

class Runtime;

namespace detail {
struct StreamAccess;
SPILLWAY_API Runtime runtime_on(const void* mpi_communicator, Options options);
SPILLWAY_API Runtime posing_runtime(int rank, int ranks, Options options);
SPILLWAY_API Runtime runtime_of(const Handle& matrix, std::string_view operation);
SPILLWAY_API void leave_mpi();
}  // namespace detail

/// The devices, their memory and the scheduler. Matrices outlive it safely, and those of different
/// runtimes never mix. In one process, its functions may be called from any thread.
///
/// Under a launcher such as mpirun it starts MPI, and spans all the ranks. Outside `parfor`, each
/// then makes the same calls with the same arguments, on the thread that made the runtime. Only
/// those that describe this process (`rank`, `stats`, a matrix's shape and so on) may differ.
/// A rank that strays gives the others a `RemoteError`.
///
/// A forked child cannot use a runtime that it has inherited, or anything made from one: calls
/// throw an `ArgumentError`, and destructors do nothing. It may make a runtime of its own.
class SPILLWAY_API Runtime {
 public:
  /// @throws ArgumentError for a bad setting, DeviceError if CUDA is asked for and cannot start,
  /// OutOfMemory if the process may not have the threads or the address space that it takes.
  explicit Runtime(Options options = {});
  Runtime(const Runtime&) = delete;
  Runtime(Runtime&&) noexcept;
  Runtime& operator=(const Runtime&) = delete;
  Runtime& operator=(Runtime&&) noexcept;
  ~Runtime();

  /// Whether both are handles to the same.
  [[nodiscard]] bool operator==(const Runtime& other) const { return engine_ == other.engine_; }

  /// This process's place among those that share the runtime's matrices.
  [[nodiscard]] int rank() const;
  [[nodiscard]] int ranks() const;

  /// The one in use. It is `automatic` in a single process that has not asked for NCCL.
  [[nodiscard]] Transport transport() const;

  /// Logical devices in this process.
  [[nodiscard]] int device_count() const;
  /// A name for each, such as "cuda:0 (NVIDIA H100 80GB HBM3)" or "cpu (16 threads)".
  [[nodiscard]] std::vector<std::string> device_names() const;
  [[nodiscard]] bool on_gpu() const;
  /// What a bug report needs, as lines of "name: value": versions, devices, budgets, peer links and
  /// transport.
  [[nodiscard]] std::string describe() const;

  /// Work is counted when it reaches a device, so call `wait` or read a value first.
  [[nodiscard]] Stats stats() const;
  void reset_stats();

  /// Returns when all started work is done, on every rank. A value's own failure is left for its
  /// read.
  /// @throws DeviceError if a device has failed.
  void wait();

  /// Waits for queued tasks, drops copies that are held twice, and gives unused device memory, host
  /// memory and disk space back to the system. It also forgets the cached schedules.
  void release_cached_memory();

  template <Element T>
  [[nodiscard]] Matrix<T> zeros(Index rows, Index cols) {
    return full<T>(rows, cols, T{0});
  }

  template <Element T>
  [[nodiscard]] Matrix<T> full(Index rows, Index cols, T value) {
    return detail::Access::wrap<T>(
        make_full(detail::element_type<T>, rows, cols, detail::to_bits(value)));
  }

  template <Element T>
  [[nodiscard]] Matrix<T> identity(Index n) {
    return detail::Access::wrap<T>(make_identity(detail::element_type<T>, n));
  }

  /// The column 0, 1, ..., n - 1.
  template <Element T>
  [[nodiscard]] Matrix<T> arange(Index n) {
    return detail::Access::wrap<T>(make_arange(detail::element_type<T>, n));
  }

  /// Uniform in [0, 1). A cell depends on the seed, its row and its column alone, on every device
  /// and in every release. Draws of different kinds are independent, even with one seed.
  template <Real T>
  [[nodiscard]] Matrix<T> random_uniform(Index rows, Index cols, std::uint64_t seed) {
    return detail::Access::wrap<T>(
        make_random(detail::Operation::uniform, detail::element_type<T>, rows, cols, seed));
  }

  /// Standard normal, with the same guarantee as `random_uniform`.
  template <Real T>
  [[nodiscard]] Matrix<T> random_normal(Index rows, Index cols, std::uint64_t seed) {
    return detail::Access::wrap<T>(
        make_random(detail::Operation::normal, detail::element_type<T>, rows, cols, seed));
  }

  /// Whole numbers in [low, high), with the same guarantee. No number's chance is off by as much as
  /// 2^-64.
  /// @throws ArgumentError if there is no such number, or there are 2^63 or more.
  [[nodiscard]] Matrix<Index> random_integers(Index rows, Index cols, Index low, Index high,
                                              std::uint64_t seed);

  /// The column 0, 1, ..., n - 1 in a random order, which depends on `n` and the seed alone, on
  /// every device and in every release.
  [[nodiscard]] Matrix<Index> permutation(Index n, std::uint64_t seed);

  // The next three have the guarantee of `random_uniform`, for given parameters. Each of those is a
  // number, or a matrix that is broadcast over the result. Where a sparse one has no entry, neither
  // has the result. An invalid number is an `ArgumentError`, and an invalid cell gives NaN.

  /// Counts with the mean `rate`, which must not be negative.
  template <Real T>
  [[nodiscard]] Matrix<T> random_poisson(Index rows, Index cols, detail::NumberOr<Matrix<T>> rate,
                                         std::uint64_t seed) {
    return detail::Access::wrap<T>(detail::draw_with(engine(), detail::Operation::random_poisson,
                                                     detail::element_type<T>, rows, cols,
                                                     {std::move(rate.operand)}, seed));
  }

  /// With a scale of 1, and so the mean `shape`, which must not be negative. Multiply for others.
  template <Real T>
  [[nodiscard]] Matrix<T> random_gamma(Index rows, Index cols, detail::NumberOr<Matrix<T>> shape,
                                       std::uint64_t seed) {
    return detail::Access::wrap<T>(detail::draw_with(engine(), detail::Operation::random_gamma,
                                                     detail::element_type<T>, rows, cols,
                                                     {std::move(shape.operand)}, seed));
  }

  /// The successes in a whole number of `trials`, each with a `chance` from 0 to 1.
  template <Real T>
  [[nodiscard]] Matrix<T> random_binomial(Index rows, Index cols,
                                          detail::NumberOr<Matrix<T>> trials,
                                          detail::NumberOr<Matrix<T>> chance, std::uint64_t seed) {
    return detail::Access::wrap<T>(detail::draw_with(
        engine(), detail::Operation::random_binomial, detail::element_type<T>, rows, cols,
        {std::move(trials.operand), std::move(chance.operand)}, seed));
  }

  /// Positions in a vector of weights, with chances in proportion to those, and with replacement.
  /// It waits to check them. A cell depends on them, the seed, its row and its column alone.
  /// @throws ArgumentError, naming the position, for a weight that is negative or not finite, and
  /// if none is above 0.
  template <class T>
  [[nodiscard]] Matrix<Index> random_choice(Index rows, Index cols, const Matrix<T>& weights,
                                            std::uint64_t seed) {
    return detail::Access::wrap<Index>(
        detail::random_choice(engine(), rows, cols, detail::Access::peek(weights), seed));
  }

  /// The same without replacement: a column of `count` positions, in the order of their drawing.
  /// @throws ArgumentError also if fewer than `count` weights are above 0.
  template <class T>
  [[nodiscard]] Matrix<Index> random_subset(Index count, const Matrix<T>& weights,
                                            std::uint64_t seed) {
    return detail::Access::wrap<Index>(
        detail::random_subset(engine(), count, detail::Access::peek(weights), seed));
  }

  /// Copies the cells, and is done with them when it returns.
  /// @throws ShapeError unless there are `rows * cols` of them, OutOfMemory if no tier has room,
  /// ArgumentError if the ranks pass different cells.
  template <Element T>
  [[nodiscard]] Matrix<T> from_host(Index rows, Index cols, std::span<const T> row_major) {
    return detail::Access::wrap<T>(
        upload(detail::element_type<T>, rows, cols, row_major.data(), row_major.size()));
  }

  /// The same from a vector, an array or a span, whose cells give the type.
  template <class Cells>
  [[nodiscard]] Matrix<detail::ItemOf<Cells>> from_host(Index rows, Index cols,
                                                        const Cells& row_major) {
    return from_host<detail::ItemOf<Cells>>(rows, cols, row_major);
  }

  /// Each rank passes rows of its own, any number of them, and they are stacked in rank order.
  template <Element T>
  [[nodiscard]] Matrix<T> from_local_rows(Index local_rows, Index cols,
                                          std::span<const T> row_major) {
    return detail::Access::wrap<T>(upload_local(detail::element_type<T>, local_rows, cols,
                                                row_major.data(), row_major.size()));
  }

  template <class Cells>
  [[nodiscard]] Matrix<detail::ItemOf<Cells>> from_local_rows(Index local_rows, Index cols,
                                                              const Cells& row_major) {
    return from_local_rows<detail::ItemOf<Cells>>(local_rows, cols, row_major);
  }

  /// A sparse matrix. Unsorted columns are fine, and duplicates add up.
  /// @throws ArgumentError, naming the position, for falling offsets or a column out of range.
  template <Real T>
  [[nodiscard]] Matrix<T> from_csr(Index rows, Index cols, std::span<const Index> offsets,
                                   std::span<const Index> columns, std::span<const T> values) {
    return detail::Access::wrap<T>(
        upload_csr(detail::element_type<T>, rows, cols, offsets, columns, std::as_bytes(values)));
  }

  /// The same from each rank's own rows, whose offsets start at 0.
  template <Real T>
  [[nodiscard]] Matrix<T> from_local_csr(Index local_rows, Index cols,
                                         std::span<const Index> offsets,
                                         std::span<const Index> columns,
                                         std::span<const T> values) {
    return detail::Access::wrap<T>(upload_local_csr(detail::element_type<T>, local_rows, cols,
                                                    offsets, columns, std::as_bytes(values)));
  }

  /// Both take positions of any integer type, and `T` may be left to `values`. Positions that are
  /// not `Index` are first copied on the host, at 8 bytes each.
  template <class T = void, detail::Integers Offsets, detail::Integers Columns,
            detail::RealsOf<T> Values>
  [[nodiscard]] Matrix<detail::ItemOf<Values>> from_csr(Index rows, Index cols,
                                                        const Offsets& offsets,
                                                        const Columns& columns,
                                                        const Values& values) {
    using Cell = detail::ItemOf<Values>;
    return detail::Access::wrap<Cell>(
        upload_csr(detail::element_type<Cell>, rows, cols, detail::as_indices(offsets),
                   detail::as_indices(columns), std::as_bytes(std::span<const Cell>(values))));
  }

  template <class T = void, detail::Integers Offsets, detail::Integers Columns,
            detail::RealsOf<T> Values>
  [[nodiscard]] Matrix<detail::ItemOf<Values>> from_local_csr(Index local_rows, Index cols,
                                                              const Offsets& offsets,
                                                              const Columns& columns,
                                                              const Values& values) {
    using Cell = detail::ItemOf<Values>;
    return detail::Access::wrap<Cell>(upload_local_csr(
        detail::element_type<Cell>, local_rows, cols, detail::as_indices(offsets),
        detail::as_indices(columns), std::as_bytes(std::span<const Cell>(values))));
  }

  /// @throws ShapeError if the rows differ in length.
  template <Element T>
  [[nodiscard]] Matrix<T> from_rows(std::initializer_list<std::initializer_list<T>> rows) {
    const std::size_t width = rows.size() == 0 ? 0 : rows.begin()->size();
    detail::Room<T> cells;
    for (const auto& row : rows) {
      check_row_length(static_cast<std::size_t>(&row - rows.begin()), row.size(), width);
      cells.insert(cells.end(), row.begin(), row.end());
    }
    return detail::Access::wrap<T>(upload(detail::element_type<T>, std::ssize(rows),
                                          static_cast<Index>(width), cells.data(), cells.size()));
  }

  /// Reads a file, converted to `T`. Matrix Market coordinates, libsvm and SciPy's .npz are sparse.
  /// @throws FileError naming the file, the line and the column.
  template <Element T>
  [[nodiscard]] Matrix<T> read(const std::filesystem::path& path, const ReadOptions& options = {}) {
    return detail::Access::wrap<T>(read_file(detail::element_type<T>, path, options));
  }

  /// Reads a CSV file with its column names, and numbers the labels of its columns of text in
  /// sorted order. Every rank gets the same names and labels.
  /// @throws FileError as `read` does, and naming the column if it has more labels than
  /// `options.max_labels`, or text among its numbers.
  template <Element T>
  [[nodiscard]] CsvTable<T> read_table(const std::filesystem::path& path,
                                       const ReadOptions& options = {}) {
    CsvTable<T> table;
    table.cells = detail::Access::wrap<T>(
        read_table_file(detail::element_type<T>, path, options, table.names, table.labels));
    return table;
  }

  /// Runs `body` once for each index in [begin, end), several at a time, spread over ranks, devices
  /// and streams. A body may read any matrix made before the loop, and must not assign to one that
  /// another iteration uses; if two assign to the same, the loop throws a `ConflictError`. If
  /// bodies throw, no more start, and the exception with the lowest index leaves the call: as it is
  /// where it arose, and as a `RemoteError` on other ranks. A nested loop runs inline.
  ///
  /// On several ranks, results reach them all through a `Collector` or `parfor_map`. So unless
  /// `options.rank_local` is set, every rank gets an `ArgumentError` if no iteration feeds a
  /// `Collector` and none is new since the last loop, and a `ConflictError` if a body assigns to or
  /// moves from a matrix from outside the loop. Writes to other variables stay on their rank.
  void parfor(Index begin, Index end, const std::function<void(Index)>& body,
              ParforOptions options = {});

  /// The bodies' results in index order, on every rank: matrices, arrays, numbers, tuples or pairs
  /// of them, or a vector of such. It needs no `Collector`, and is otherwise as `parfor`.
  template <class Body, class M = std::remove_cvref_t<std::invoke_result_t<const Body&, Index>>>
    requires(detail::is_loop_result<M> || detail::is_list<M>)
  [[nodiscard]] std::vector<M> parfor_map(Index begin, Index end, Body body,
                                          ParforOptions options = {}) {
    // A result is constructed in its slot. Assigning it would change a matrix from outside the
    // loop.
    std::vector<std::optional<M>> slots(count_iterations(begin, end), M{});
    const auto slot_of = [&](Index i) -> auto& {
      return slots[static_cast<std::size_t>(i - begin)];
    };
    const auto parts_of = [&](Index i, [[maybe_unused]] std::optional<std::size_t> length) {
      if constexpr (detail::is_list<M>) slot_of(i)->resize(length.value_or(slot_of(i)->size()));
      detail::ResultParts parts;
      parts.add(*slot_of(i));
      return parts;
    };
    map_loop(
        begin, end, [&](Index i) { slot_of(i).emplace(std::as_const(body)(i)); }, parts_of,
        options);
    std::vector<M> results;
    results.reserve(slots.size());
    for (auto& slot : slots) results.push_back(*std::move(slot));
    return results;
  }

 private:
  using Handle = detail::Handle;
  using ElementType = detail::ElementType;

  friend class Checkpoint;
  friend class Label;
  friend struct detail::StreamAccess;
  friend Runtime detail::posing_runtime(int, int, Options);
  friend Runtime detail::runtime_of(const detail::Handle& matrix, std::string_view operation);
  friend Runtime detail::runtime_on(const void* mpi_communicator, Options options);

  Runtime(std::in_place_t /*tag*/, std::shared_ptr<detail::Engine> engine)
      : engine_(std::move(engine)) {}

  Handle make_full(ElementType type, Index rows, Index cols, std::uint64_t bits);
  Handle make_identity(ElementType type, Index n);
  Handle make_arange(ElementType type, Index n);
  Handle make_random(detail::Operation distribution, ElementType type, Index rows, Index cols,
                     std::uint64_t seed);
  Handle upload(ElementType type, Index rows, Index cols, const void* cells, std::size_t count);
  Handle upload_local(ElementType type, Index local_rows, Index cols, const void* cells,
                      std::size_t count);
  Handle upload_csr(ElementType type, Index rows, Index cols, std::span<const Index> offsets,
                    std::span<const Index> columns, std::span<const std::byte> values);
  Handle upload_local_csr(ElementType type, Index local_rows, Index cols,
                          std::span<const Index> offsets, std::span<const Index> columns,
                          std::span<const std::byte> values);
  Handle read_file(ElementType type, const std::filesystem::path& path, const ReadOptions& options);
  Handle read_table_file(ElementType type, const std::filesystem::path& path,
                         const ReadOptions& options, std::vector<std::string>& names,
                         std::vector<std::vector<std::string>>& labels);
  static void check_row_length(std::size_t row, std::size_t length, std::size_t width);
  static std::size_t count_iterations(Index begin, Index end);
  void map_loop(Index begin, Index end, const std::function<void(Index)>& body,
                const detail::PartsOf& parts_of, const ParforOptions& options);
  [[nodiscard]] const std::shared_ptr<detail::Engine>& engine() const;

  std::shared_ptr<detail::Engine> engine_;
};

/// Another handle to the runtime of a matrix, for a function that is given only matrices.
/// @throws ArgumentError, naming `operation`, if the matrix holds nothing.
template <Element T>
[[nodiscard]] Runtime runtime_of(const Matrix<T>& matrix,
                                 std::string_view operation = "runtime_of") {
  return detail::runtime_of(detail::Access::peek(matrix), operation);
}

}  // namespace spillway
