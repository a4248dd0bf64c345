#include "device/fork.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <cstdio>
#include <exception>
#include <spillway/errors.hpp>

namespace spillway::device {

std::atomic<int> fork_depth{0};

namespace {
[[maybe_unused]] const int counting_since_load =
    pthread_atfork(nullptr, nullptr, [] { ++fork_depth; });
}  // namespace

void ProcessMark::refuse(std::string_view operation) {
  throw ArgumentError{
      fmt::format("{}: this process is a forked child, and cannot use its parent's runtime or "
                  "matrices. Read the cells before the fork, or make a new Runtime in the child",
                  operation)};
}

ForkBarrier::~ForkBarrier() {
  if (!process_.inherited()) return;
  std::fprintf(stderr, "spillway: a child that is forked in %s must exit or exec there\n", code_);
  std::terminate();
}

}  // namespace spillway::device
