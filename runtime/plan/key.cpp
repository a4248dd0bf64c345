#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <typeinfo>
#include <unordered_map>

#include "runtime/plan/plan.hpp"

namespace spillway::runtime {
namespace {

/// Numbers the distinct cuts of a plan. A schedule may depend on which are equal, but not on where
/// they start, which follows from the offsets of slices.
class CutsTable {
 public:
  explicit CutsTable(Key::Words& key) : key_(&key) { first_.reserve(searched); }

  void put(const Cuts& cuts) {
    const std::size_t count = first_.size() + others_.size();
    const std::size_t number = number_of(cuts, count);
    key_->push_back(number);
    if (number < count) return;
    key_->push_back(cuts.extent());
    key_->push_back(cuts.longest());
  }

 private:
  /// Few plans have more.
  static constexpr std::size_t searched = 16;

  struct Hash {
    std::size_t operator()(const Cuts& cuts) const { return cuts.extent() * 8191 + cuts.phase(); }
  };

  std::size_t number_of(const Cuts& cuts, std::size_t if_new) {
    for (std::size_t i = 0; i < first_.size(); ++i) {
      if (*first_[i] == cuts) return i;
    }
    if (first_.size() == searched) return others_.try_emplace(cuts, if_new).first->second;
    first_.push_back(&cuts);
    return if_new;
  }

  Key::Words* key_;
  std::vector<const Cuts*> first_;
  std::unordered_map<Cuts, std::size_t, Hash> others_;
};

std::uint64_t pack(std::initializer_list<unsigned> small_fields) {
  std::uint64_t word = 0;
  for (const unsigned field : small_fields) word = word << 8U | field;
  return word;
}

unsigned flags(std::initializer_list<bool> at_most_eight) {
  unsigned byte = 0;
  for (const bool flag : at_most_eight) byte = byte << 1U | (flag ? 1U : 0U);
  return byte;
}

}  // namespace

Key::Words key_of(const Plan& plan) {
  Key::Words key;
  key.reserve(8 * plan.terms.size() + 2 * plan.edges.size() + 16);
  CutsTable cuts(key);
  for (TermId id = 0; id < plan.terms.size(); ++id) {
    const Term& term = plan.terms[id];
    const auto type = static_cast<unsigned>(term.type);
    const bool is_one_band = term.layout.cols.count() == 1;
    cuts.put(term.layout.rows);
    cuts.put(term.layout.cols);
    if (term.is_leaf()) {
      key.push_back(pack({type, is_one_band}));
      continue;
    }
    const Op& op = *term.op;
    key.push_back(pack({1 + static_cast<unsigned>(is_one_band), type,
                        static_cast<unsigned>(term.form), static_cast<unsigned>(term.goal),
                        flags({term.is_held, term.is_overdue, term.role == Node::Role::values,
                               op.copies(), op.updates(), op.stays_visible()})}));
    key.push_back(typeid(op).hash_code());
    key.push_back(std::bit_cast<std::uint64_t>(op.work()));
    key.push_back(std::uint64_t{term.inputs.count} << 32U | term.structure.count);
    std::ranges::copy(term.structure.of(plan.structure), std::back_inserter(key));
    for (std::size_t i = 0; const Edge input : plan.inputs_of(id)) {
      const Reading reading = op.reading(i++);
      const bool has_grain = reading.grain != Grain{};
      key.push_back(
          std::uint64_t{input.term} << 8U |
          flags({input.transposed, reading.is_wanted_again, reading.ends_kernel, has_grain}));
      if (has_grain) {
        key.push_back(reading.grain.rows);
        key.push_back(reading.grain.cols);
      }
      key.push_back(std::bit_cast<std::uint64_t>(reading.passes));
    }
  }
  return key;
}

std::uint64_t fingerprint_of(const Plan& plan, const Key::Words& key) {
  Key::Words words = key;
  words.insert(words.end(), plan.parameters.begin(), plan.parameters.end());
  words.insert(words.end(), plan.roots.begin(), plan.roots.end());
  for (const Term& term : plan.terms) {
    words.push_back(term.layout.rows.phase());
    words.push_back(term.layout.cols.phase());
    if (term.blocks) words.push_back(term.blocks->identity());
  }
  return XXH3_64bits(words.data(), words.size() * sizeof(std::uint64_t));
}

}  // namespace spillway::runtime
