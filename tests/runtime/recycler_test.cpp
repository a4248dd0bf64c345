#include "runtime/graph/recycler.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <set>
#include <thread>
#include <vector>

namespace spillway::runtime {
namespace {

std::shared_ptr<long> recycled(long value) {
  return std::allocate_shared<long>(Recycler<long>(), value);
}

TEST(Recycler, GivesOutWhatWasFreedOnceEach) {
  if (Recycler<long>::most_kept == 0) GTEST_SKIP() << "this build keeps nothing";
  Recycler<long> recycler;
  std::set<long*> first;
  std::set<long*> second;
  for (int i = 0; i < 50; ++i) first.insert(recycler.allocate(1));
  for (long* object : first) recycler.deallocate(object, 1);
  const auto other = std::make_unique<long>();
  for (int i = 0; i < 50; ++i) second.insert(recycler.allocate(1));
  EXPECT_EQ(second, first);
  for (long* object : second) recycler.deallocate(object, 1);
}

TEST(Recycler, ObjectsOutliveTheThreadThatMadeThem) {
  std::vector<std::shared_ptr<long>> objects(1000);
  std::thread([&] {
    thread_local std::shared_ptr<long> older_than_the_shelf;
    older_than_the_shelf = recycled(-1);
    for (int round = 0; round < 2; ++round) {
      for (long i = 0; i < std::ssize(objects); ++i) objects[i] = recycled(i);
    }
  }).join();
  for (long i = 0; i < std::ssize(objects); ++i) EXPECT_EQ(*objects[i], i);
}

}  // namespace
}  // namespace spillway::runtime
