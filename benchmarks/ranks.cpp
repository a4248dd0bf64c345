#include "ranks.hpp"

#include <cstddef>
#include <functional>

#include "reference.hpp"

namespace bench {
namespace {

// On the host, since references must do no arithmetic in Spillway.
template <class Combine>
Vector combine_ranks(sw::Runtime& rt, const Vector& own, Combine combine) {
  Vector all = concatenate_ranks(rt, own);
  for (std::size_t i = own.size(); i < all.size(); ++i) {
    double& total = all[i % own.size()];
    total = combine(total, all[i]);
  }
  all.resize(own.size());
  return all;
}

}  // namespace

Vector concatenate_ranks(sw::Runtime& rt, const Vector& own) {
  if (rt.ranks() == 1) return own;
  return rt.from_local_rows<double>(std::ssize(own), 1, own).to_vector();
}

Vector sum_over_ranks(sw::Runtime& rt, const Vector& own) {
  return combine_ranks(rt, own, std::plus{});
}

Vector max_over_ranks(sw::Runtime& rt, const Vector& own) { return combine_ranks(rt, own, worse); }

}  // namespace bench
