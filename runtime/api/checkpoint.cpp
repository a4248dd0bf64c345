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

namespace spillway {
namespace {

namespace checkpoint = runtime::checkpoint;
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

}  // namespace

void save(const std::filesystem::path& path, const std::vector<NamedMatrix>& matrices) {
  if (matrices.empty()) throw ArgumentError{"save: there is no matrix to save"};
  std::set<std::string_view> names;
  std::vector<checkpoint::Named> named;
  for (const auto& [name, matrix] : matrices) {
    if (name.empty()) throw ArgumentError{"save: a name is empty"};
    if (!names.insert(name).second) {
      throw ArgumentError{fmt::format("save: two matrices are named {}", excerpt(name))};
    }
    runtime::check_together(fmt::format("save, at {}", excerpt(name)), matrices[0].matrix_, matrix);
    named.push_back({name, &matrix});
  }
  named[0].matrix->node->engine()->refuse_if_posing("save");
  checkpoint::save(path, named);
}

struct Checkpoint::State {
  runtime::EnginePtr engine;  // First, so that it outlives the patterns' blocks.
  std::optional<checkpoint::Reader> reader;
  std::map<std::string_view, const checkpoint::SavedMatrix*> by_name;
  checkpoint::SharedPatterns patterns;
};

Checkpoint::Checkpoint(const Runtime& runtime, const std::filesystem::path& path)
    : state_(device::make_process_owned<State>()) {
  state_->engine = runtime.engine();
  const auto odd = checkpoint::first_to_differ(checkpoint::agree(
      *state_->engine, checkpoint::loading,
      [&](device::Packer& mine) { mine.put(state_->reader.emplace(path).contents().identity); }));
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

bool Checkpoint::holds(std::string_view name, ElementType type) const {
  return contains(name) && state_->by_name.at(name)->type == type;
}

detail::Handle Checkpoint::load(std::string_view name, ElementType type) const {
  const checkpoint::Reader& reader = *state_->reader;
  if (!contains(name)) {
    throw ArgumentError{fmt::format("load: {} has no matrix named {}; it has {}", reader.name(),
                                    excerpt(name), listing_of(reader.contents().matrices))};
  }
  const checkpoint::SavedMatrix& saved = *state_->by_name.at(name);
  if (saved.type != type) {
    throw ArgumentError{fmt::format("load: {} in {} has cells of type {}, not {}", excerpt(name),
                                    reader.name(), kernels::name_of(saved.type),
                                    kernels::name_of(type))};
  }
  const runtime::EnginePtr& engine = state_->engine;
  if (scheduler::Cluster* cluster = engine->together()) {
    // Ranks that load different matrices must find out, even where those have one shape.
    cluster->rounds().mix(reader.contents().identity);
    cluster->rounds().mix(&saved - reader.contents().matrices.data());
  }
  detail::Handle stored = saved.pattern
                              ? checkpoint::load_sparse(engine, reader, saved, state_->patterns)
                              : checkpoint::load_dense(engine, reader, saved);
  return saved.transposed ? runtime::make_transpose(std::move(stored)) : stored;
}

}  // namespace spillway
