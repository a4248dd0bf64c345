#include "ceilings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <functional>
#include <limits>
#include <tuple>

#include "clock.hpp"
#include "ranks.hpp"

namespace bench {
namespace {

constexpr Index width = 256;
constexpr Index row_bytes = width * sizeof(double);

template <class Work>
double best_seconds(sw::Runtime& rt, const Work& work, const std::function<void()>& reset = {}) {
  constexpr int runs = 6;
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < runs; ++run) {
    if (reset) reset();
    rt.wait();
    decltype(work()) result;
    const double seconds = seconds_of([&] {
      result = work();
      rt.wait();
    });
    std::ignore = result.at(0, 0);  // Raises its failure.
    best = std::min(best, max_over_ranks(rt, {seconds})[0]);
  }
  return best;
}

double read_rate(sw::Runtime& rt, Index size_bytes) {
  const auto X = rt.random_uniform<double>(size_bytes / row_bytes, width, 1).eval();
  return static_cast<double>(size_bytes) / best_seconds(rt, [&] { return sum(X).eval(); });
}

// Each device has a square's worth of rows.
template <sw::Real T>
double product_rate(sw::Runtime& rt, Index side, int devices) {
  const auto A = rt.random_normal<T>(devices * side, side, 1).eval();
  const auto B = rt.random_normal<T>(side, side, 2).eval();
  const auto flops = static_cast<double>(2 * devices * side * side * side);
  return flops / best_seconds(rt, [&] { return matmul(A, B).eval(); });
}

double link_rate(sw::Runtime& rt, Index size_bytes) {
  auto X = rt.random_uniform<double>(size_bytes / row_bytes, width, 1).eval();
  const auto fetch = [&] {
    const sw::Resident held = keep_resident(X);
    rt.wait();
    return X;
  };
  return static_cast<double>(size_bytes) / best_seconds(rt, fetch, [&] { offload(X); });
}

double launch_rate(sw::Runtime& rt) {
  constexpr int launches = 1000;
  const auto first = rt.zeros<double>(32, 32).eval();
  return launches / best_seconds(rt, [&] {
           auto x = first;
           for (int launch = 0; launch < launches; ++launch) x = (x + 1).eval();
           return x;
         });
}

}  // namespace

const char* name_of(Bound bound) {
  switch (bound) {
    case Bound::memory: return "a plain sum";
    case Bound::arithmetic: return "a square product";
    case Bound::link: return "copies to the device";
    case Bound::launches: return "a task for each step";
    case Bound::none: break;
  }
  return "none";
}

Unit unit_of(Bound bound) {
  if (bound == Bound::arithmetic) return Unit::flops;
  return bound == Bound::launches ? Unit::iterations : Unit::bytes;
}

Ceilings::Ceilings(sw::Options options, const Machine& machine)
    : options_(std::move(options)),
      on_cpu_(machine.first_devices(1) == "cpu"),
      devices_(machine.distinct_devices) {
  options_.device_memory.reset();
  options_.block_size.reset();
  options_.split = 1;
}

std::optional<double> Ceilings::of(Bound bound, const std::string& type) {
  if (bound == Bound::none) return std::nullopt;
  const bool in_float = bound == Bound::arithmetic && type == "float";
  const auto [entry, is_new] = known_.try_emplace({bound, in_float});
  try {
    if (is_new) entry->second = measure(bound, in_float);
  } catch (const std::exception& error) {
    fmt::print(stderr, "spillway-bench: cannot time {}: {}\n", name_of(bound), error.what());
  }
  return entry->second;
}

double Ceilings::measure(Bound bound, bool in_float) const {
  constexpr Index mebibyte = Index{1} << 20U;
  sw::Runtime rt{options_};
  if (bound == Bound::memory) return read_rate(rt, devices_ * (on_cpu_ ? 1024 : 8192) * mebibyte);
  if (bound == Bound::link) return link_rate(rt, devices_ * (on_cpu_ ? 256 : 1024) * mebibyte);
  if (bound == Bound::launches) return launch_rate(rt);
  const Index side = on_cpu_ ? 2048 : 8192;
  return in_float ? product_rate<float>(rt, side, devices_)
                  : product_rate<double>(rt, side, devices_);
}

}  // namespace bench
