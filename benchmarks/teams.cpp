#include "teams.hpp"

#include <algorithm>
#include <numeric>

#include "job.hpp"

namespace bench {
namespace {

// Three is there because sums are cut in powers of two, which it does not divide.
std::vector<int> counts_up_to(int most) {
  std::vector<int> counts;
  for (int count = 1; count < most; count += count < 4 ? 1 : count) counts.push_back(count);
  counts.push_back(most);
  return counts;
}

}  // namespace

sw::Options Team::options(const Machine& machine, sw::Options whole) const {
  // Named, or fewer ranks would share out the GPUs of those that are left out.
  whole.devices = machine.first_devices(physical);
  whole.split = split;
  if (ranks == 1 && (machine.ranks > 1 || devices == 1)) whole.transport = sw::Transport::automatic;
  return whole;
}

std::vector<Team> growing_teams(const Machine& machine) {
  const std::vector<Machine::Rank>& ranks = machine.each_rank;
  const Machine::Rank& first = ranks.front();
  std::vector<Team> teams;
  for (const int count : counts_up_to(first.physical)) teams.push_back({1, count, 1, count});
  for (const int split : counts_up_to(first.split)) {
    if (split > 1) teams.push_back({1, first.physical, split, first.physical * split});
  }
  const Machine::Rank& own = ranks.at(machine.rank);
  for (const int count : counts_up_to(machine.ranks)) {
    const int devices =
        std::transform_reduce(ranks.begin(), ranks.begin() + count, 0, std::plus{},
                              [](const Machine::Rank& rank) { return rank.physical * rank.split; });
    if (count > 1) teams.push_back({count, own.physical, own.split, devices});
  }
  return teams;
}

std::vector<Measurement> measure_on(const Machine& machine, const Team& team,
                                    const std::vector<Trial>& trials, Settings settings) {
  std::vector<Measurement> measurements;
  on_members(machine, machine.rank < team.ranks, [&](const StartRuntime& start) {
    settings.runtime = team.options(machine, settings.runtime);
    Meter meter{start};
    for (const auto& [workload, growth] : trials) {
      measurements.push_back(meter.measure(make_case(*workload, settings, growth), settings));
    }
  });
  return measurements;
}

}  // namespace bench
