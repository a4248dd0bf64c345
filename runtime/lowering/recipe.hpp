// A value that the planner has chosen to keep, and for which there was no room. Its recipe makes
// any of its blocks with the bits that storing it would have given, so later plans need not know.
#pragma once

#include <memory>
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

  [[nodiscard]] BlockPtr make_block(Index block, Step& step) const;

 private:
  Binding binding_;
  TermId id_;
  std::uint64_t identity_;
  double effort_;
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
    std::weak_ptr<const Blocks> blocks;
    std::weak_ptr<const Recipe> recipe;
  };

  Binding binding_;
  TermId id_;
  std::uint64_t identity_;
  std::vector<Source> sources_;
};

}  // namespace spillway::runtime
