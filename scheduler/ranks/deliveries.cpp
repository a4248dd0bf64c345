#include "scheduler/ranks/deliveries.hpp"

#include <algorithm>
#include <utility>

#include "device/sizes.hpp"
#include "scheduler/ranks/cluster.hpp"

namespace spillway::scheduler {

Deliveries::Deliveries(Cluster& cluster) : cluster_(&cluster), bytes_(cluster.size()) {}

bool Deliveries::fits(std::size_t size_bytes, std::size_t from, std::size_t to) const {
  const int giver = cluster_->sites().rank_of(from);
  const int taker = cluster_->sites().rank_of(to);
  return giver == taker || std::max(bytes_[giver], bytes_[taker]) + device::aligned(size_bytes) <=
                               cluster_->router_.batch_bytes();
}

void Deliveries::add(BlockPtr& block, std::size_t size_bytes, std::size_t from, std::size_t to) {
  const Sites& sites = cluster_->sites();
  const int giver = sites.rank_of(from);
  const int taker = sites.rank_of(to);
  if (giver == taker) return;
  for (const int rank : {giver, taker}) bytes_[rank] += device::aligned(size_bytes);
  for (const std::size_t part : {size_bytes, from, to}) round_.hash = hash_with(round_.hash, part);
  round_.has_round = true;
  ++count_;
  if (giver == cluster_->rank()) {
    round_.deliveries.push_back({std::exchange(block, nullptr), taker, count_, false});
  } else if (taker == cluster_->rank()) {
    block = cluster_->scheduler().make_block(size_bytes, true);
    cluster_->router_.name(*block, to);
    block->set_home(static_cast<device::DeviceId>(to - sites.first_of(taker)));
    round_.deliveries.push_back({block, giver, count_, true});
  }
}

void Deliveries::send() {
  if (!round_.has_round) return;
  std::ranges::fill(bytes_, 0);
  std::vector<Stage> stages;
  stages.push_back(std::exchange(round_, {}));
  cluster_->queue(std::move(stages));
}

}  // namespace spillway::scheduler
