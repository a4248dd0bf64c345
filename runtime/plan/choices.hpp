// Which terms are kept, and which are computed within their readers. That fixes the kernels, and so
// the bits. It follows from a plan's key and the block size, and never from the budgets.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/core/settings.hpp"
#include "runtime/plan/plan.hpp"

namespace spillway::runtime {

enum class Keep : std::uint8_t {
  no,       ///< It is computed within its readers.
  if_room,  ///< It is stored to save time, or else its blocks are made again whenever they are
            ///< read.
  stored
};

struct Choice {
  Keep keep = Keep::no;
  std::string_view reason{};  ///< For keeping it.
  /// Its readers cannot share its kernel's pass, so they come at a later level.
  bool is_barrier = false;
  /// A large temporary, which is made just before its first reader so that few exist at once.
  bool is_deferred = false;
  /// The program can still reach it after this evaluation. For a leaf: by way of another term.
  bool is_exposed = false;
  /// Making it again would cost more than loading it from the host or the disk.
  bool is_worth_spilling = false;
  int level = 0;    ///< Its depth in barriers. Kept terms of one level can share a pass.
  float waste = 0;  ///< What this evaluation adds to `Node::waste`.
};

using Choices = std::vector<Choice>;

/// One for each term.
Choices choose(const Plan& plan, const Settings& settings);

/// For a term that has turned out not to fit its reader's kernel.
void keep_apart(const Plan& plan, TermId id, const Settings& settings, Choices& choices);

}  // namespace spillway::runtime
