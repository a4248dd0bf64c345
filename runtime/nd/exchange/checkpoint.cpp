#include <fmt/format.h>

#include <map>
#include <optional>
#include <set>
#include <spillway/checkpoint.hpp>
#include <spillway/errors.hpp>
#include <spillway/runtime.hpp>

#include "runtime/graph/checks.hpp"
#include "runtime/io/checkpoint/agreement.hpp"
#include "runtime/io/checkpoint/operations.hpp"
#include "runtime/nd/frames.hpp"

namespace spillway {
namespace {

namespace checkpoint = runtime::checkpoint;
namespace nd = runtime::nd;
using detail::ElementType;
using files::excerpt;

std::string listing_of(const std::vector<checkpoint::SavedMatrix>& matrices) {
  constexpr std::size_t most = 8;
  std::string text = matrices.empty() ? "none" : excerpt(matrices[0].name);
  for (std::size_t i = 1; i < matrices.size(); ++i) {
    if (i == most) return fmt::format("{} and {} more", text, matrices.size() - most);
    text += ", " + excerpt(matrices[i].name);
  }
  return text;
}

nd::Dimensions axes_of(const detail::Frame& frame) {
  return {frame.axes.begin(), frame.axes.begin() + frame.count};
}

}  // namespace

NamedMatrix::NamedMatrix(std::string name, const Array& array)
    : name_(std::move(name)), matrix_(detail::ArrayAccess::matrix(array)) {
  if (!matrix_.node) return;  // `save` refuses it.
  Array copy = array;
  frame_ = detail::ArrayAccess::frame(copy);
  for (const detail::Handle& matrix : {matrix_, runtime::make_transpose(matrix_)}) {
    if (nd::from_matrix(matrix, {rows(matrix), cols(matrix)}, {0}, {1}).axes != axes_of(*frame_))
      continue;
    matrix_ = matrix;
    frame_.reset();
    return;
  }
}

void save(const std::filesystem::path& path, const std::vector<NamedMatrix>& matrices) {
  if (matrices.empty()) throw ArgumentError{"save: there is no matrix to save"};
  std::set<std::string_view> names;
  std::vector<checkpoint::Named> named;
  for (const auto& [name, matrix, frame] : matrices) {
    if (name.empty()) throw ArgumentError{"save: a name is empty"};
    if (!names.insert(name).second) {
      throw ArgumentError{fmt::format("save: two matrices are named {}", excerpt(name))};
    }
    runtime::check_together(fmt::format("save, at {}", excerpt(name)), matrices[0].matrix_, matrix);
    named.push_back({name, &matrix, frame});
  }
  named[0].matrix->node->engine()->refuse_if_posing("save");
  checkpoint::save(path, named);
}

struct Checkpoint::State {
  runtime::EnginePtr engine;  // First, so that it outlives the patterns' blocks.
  std::unique_ptr<const checkpoint::Reader> reader;
  std::map<std::string_view, const checkpoint::SavedMatrix*> by_name;
  checkpoint::SharedPatterns patterns;

  [[nodiscard]] const checkpoint::SavedMatrix& find(std::string_view operation,
                                                    std::string_view name) const {
    if (const auto found = by_name.find(name); found != by_name.end()) return *found->second;
    throw ArgumentError{fmt::format("{}: {} has no matrix named {}; it has {}", operation,
                                    reader->name(), excerpt(name),
                                    listing_of(reader->contents().matrices))};
  }

  /// The matrix, whatever frame lies over it.
  [[nodiscard]] detail::Handle load(const checkpoint::SavedMatrix& saved) {
    if (scheduler::Cluster* cluster = engine->together()) {
      // Ranks that load different matrices must find out, even where those have one shape.
      cluster->rounds().mix(reader->contents().identity);
      cluster->rounds().mix(&saved - reader->contents().matrices.data());
    }
    detail::Handle stored = saved.pattern
                                ? checkpoint::load_sparse(engine, *reader, saved, patterns)
                                : checkpoint::load_dense(engine, *reader, saved);
    return saved.transposed ? runtime::make_transpose(std::move(stored)) : stored;
  }
};

Checkpoint::Checkpoint(const Runtime& runtime, const std::filesystem::path& path)
    : state_(device::make_process_owned<State>()) {
  state_->engine = runtime.engine();
  const auto odd = checkpoint::first_to_differ(
      checkpoint::agree(*state_->engine, checkpoint::loading, [&](device::Packer& mine) {
        state_->reader = std::make_unique<const checkpoint::Reader>(path);
        mine.put(state_->reader->contents().identity);
      }));
  if (odd != 0) {
    files::fail_file(path.string(),
                     fmt::format("rank {} sees another checkpoint than rank 0", odd));
  }
  for (const auto& saved : state_->reader->contents().matrices) {
    state_->by_name.emplace(saved.name, &saved);
  }
}

std::vector<std::string> Checkpoint::names() const {
  std::vector<std::string> found;
  found.reserve(state_->by_name.size());
  for (const auto& saved : state_->reader->contents().matrices) found.push_back(saved.name);
  return found;
}

bool Checkpoint::contains(std::string_view name) const { return state_->by_name.contains(name); }

CheckpointEntry Checkpoint::entry(std::string_view name) const {
  const checkpoint::SavedMatrix& saved = state_->find("entry", name);
  if (saved.frame) return {saved.type, nd::extents_of(axes_of(*saved.frame))};
  Shape shape{saved.layout.rows.extent(), saved.layout.cols.extent()};
  if (saved.pattern) {
    const checkpoint::SavedPattern& pattern = state_->reader->contents().patterns[*saved.pattern];
    shape = {pattern.rows, pattern.layout.panels.extent()};
  }
  if (saved.transposed) std::swap(shape[0], shape[1]);
  return {saved.type, shape, saved.pattern.has_value()};
}

bool Checkpoint::holds(std::string_view name, ElementType type) const {
  return contains(name) && entry(name).dtype == type && entry(name).shape.size() == 2;
}

detail::Handle Checkpoint::load(std::string_view name, ElementType type) const {
  const checkpoint::SavedMatrix& saved = state_->find("load", name);
  if (saved.type != type) {
    throw ArgumentError{fmt::format("load: {} in {} has cells of type {}, not {}", excerpt(name),
                                    state_->reader->name(), kernels::name_of(saved.type),
                                    kernels::name_of(type))};
  }
  if (!saved.frame) return state_->load(saved);
  if (saved.frame->count != 2) {
    throw ArgumentError{fmt::format("load: {} in {} has the shape {}; call load_array",
                                    excerpt(name), state_->reader->name(),
                                    nd::text_of(entry(name).shape))};
  }
  return nd::to_matrix({state_->load(saved), axes_of(*saved.frame)}, {0}, {1});
}

Array Checkpoint::load_array(std::string_view name) const {
  const checkpoint::SavedMatrix& saved = state_->find("load_array", name);
  detail::Handle matrix = state_->load(saved);
  if (saved.frame) return nd::wrap("load_array", {std::move(matrix), axes_of(*saved.frame)});
  if (saved.pattern) matrix = detail::to_dense(matrix);
  return nd::wrap("load_array", nd::from_matrix(std::move(matrix), entry(name).shape, {0}, {1}));
}

}  // namespace spillway
