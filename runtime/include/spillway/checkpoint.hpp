// Saving a program's matrices and arrays, and resuming from them on any number of ranks and
// devices.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <spillway/detail/frame.hpp>
#include <spillway/matrix.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace spillway {

class Array;
class Runtime;
class NamedMatrix;

/// Waits for the values, and stores them in one file, to which each rank writes its own blocks. It
/// replaces an earlier checkpoint only once the new one is whole and flushed.
/// @throws ArgumentError if there is no matrix, a name is empty or repeated, or the matrices belong
/// to different runtimes. FileError, on every rank, if the file cannot be written or `path` holds
/// something other than a checkpoint. What was there is then as it was.
SPILLWAY_API void save(const std::filesystem::path& path, const std::vector<NamedMatrix>& matrices);

/// A matrix or an array, and the name that `save` gives it, which may be any text.
class SPILLWAY_API NamedMatrix {
 public:
  template <Element T>
  NamedMatrix(std::string name, const Matrix<T>& matrix)
      : name_(std::move(name)), matrix_(detail::Access::peek(matrix)) {}
  NamedMatrix(std::string name, const Array& array);

 private:
  friend void save(const std::filesystem::path& path, const std::vector<NamedMatrix>& matrices);

  std::string name_;
  detail::Handle matrix_;
  std::optional<detail::Frame> frame_;  ///< Unless it is that matrix, and no more.
};

/// What a checkpoint holds under a name.
struct CheckpointEntry {
  detail::ElementType dtype{};  ///< A `DType`.
  std::vector<Index> shape;
  bool is_sparse = false;
};

/// A file that `save` has written, by this release or an earlier one. It and its copies keep the
/// file open, so a later `save` to the same path does not change what they load.
class SPILLWAY_API Checkpoint {  // NOLINT(cppcoreguidelines-special-member-functions)
 public:
  /// Reads the list of matrices, and none of their cells.
  /// @throws FileError, on every rank, if the file is missing, damaged or of a later version.
  Checkpoint(const Runtime& runtime, const std::filesystem::path& path);
  // It has no moves, and so is never left empty.
  Checkpoint(const Checkpoint&) = default;
  Checkpoint& operator=(const Checkpoint&) = default;
  ~Checkpoint() = default;

  /// In the order in which they were saved.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool contains(std::string_view name) const;
  /// @throws ArgumentError unless `contains(name)`.
  [[nodiscard]] CheckpointEntry entry(std::string_view name) const;
  /// Whether it contains `name`, with two axes and cells of type `T`.
  template <Element T>
  [[nodiscard]] bool holds(std::string_view name) const {
    return holds(name, detail::element_type<T>);
  }

  /// Reads a matrix, each rank its own blocks. It is dense or sparse and cut into blocks as it was,
  /// so work on it gives the same bits, unless the block size is now too small for those blocks.
  /// @throws ArgumentError unless `holds<T>(name)`. FileError, on every rank, if its cells are
  /// damaged. OutOfMemory if no tier has room.
  template <Element T>
  [[nodiscard]] Matrix<T> load(std::string_view name) const {
    return detail::Access::wrap<T>(load(name, detail::element_type<T>));
  }

  /// The same for any type and any number of axes. A sparse matrix gives its `to_dense()`.
  [[nodiscard]] Array load_array(std::string_view name) const;

 private:
  struct State;

  [[nodiscard]] bool holds(std::string_view name, detail::ElementType type) const;
  [[nodiscard]] detail::Handle load(std::string_view name, detail::ElementType type) const;

  std::shared_ptr<State> state_;
};

}  // namespace spillway
