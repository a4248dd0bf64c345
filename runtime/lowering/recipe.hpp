// A value that the planner has chosen to keep, and for which there was no room. Its recipe makes
// any of its blocks with the bits that storing it would have given, so later plans need not know.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "runtime/lowering/binding.hpp"

namespace spillway::runtime {

class Recipe {
 public:
  /// For a term whose kept inputs are settled. `identity` is the same on ranks that agree.
  Recipe(Binding narrowed, TermId id, std::uint64_t identity);

  /// About how many tasks one block takes.
  [[nodiscard]] static double effort_of(const Binding& binding, TermId id);
  [[nodiscard]] double effort() const { return effort_; }
  [[nodiscard]] std::uint64_t identity() const { return identity_; }

  /// Of the stored values that it is made from.
  [[nodiscard]] std::size_t source_bytes() const { return source_bytes_; }
  /// Whether it reads its large sources once and in order, so that they die as its blocks are made.
  [[nodiscard]] bool streams() const { return streams_; }

  [[nodiscard]] BlockPtr make_block(Index block, Step& step) const;

 private:
  friend class Release;

  Binding binding_;
  TermId id_;
  std::uint64_t identity_;
  double effort_;
  std::size_t source_bytes_ = 0;
  bool streams_ = true;
};

/// Works out how much stored memory would be freed if some references were dropped.
class Release {
 public:
  /// To a settled term's blocks or recipe.
  void drop(const Term& term, long references);
  /// Those that a recipe has to its sources.
  void drop(const Recipe& recipe);

  [[nodiscard]] std::size_t freed_bytes() const { return freed_bytes_; }

 private:
  std::unordered_map<const void*, long> dropped_;
  std::size_t freed_bytes_ = 0;
};

/// The recipe of a value that was stored. It keeps none of its large sources alive.
class WeakRecipe {
 public:
  WeakRecipe(Binding narrowed, TermId id, std::uint64_t identity);

  /// Null if a source has died.
  [[nodiscard]] std::shared_ptr<const Recipe> lock() const;

 private:
  struct Source {
    TermId id;
    std::weak_ptr<const BlockTable> blocks;
    std::weak_ptr<const Recipe> recipe;
  };

  Binding binding_;
  TermId id_;
  std::uint64_t identity_;
  std::vector<Source> sources_;
};

}  // namespace spillway::runtime
