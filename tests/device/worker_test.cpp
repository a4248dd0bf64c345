#include "device/worker.hpp"

#include <gtest/gtest.h>

#include <future>
#include <stdexcept>

namespace spillway::device {
namespace {

TEST(Workers, ACallForAnyOfThemRunsOnceAndPassesABusyOneBy) {
  std::promise<void> go;
  int calls = 0;
  {
    Worker busy("busy");
    Worker idle("idle");
    busy.post([&] { go.get_future().wait(); });
    const auto job = [&](std::size_t place) {
      ++calls;
      EXPECT_TRUE(idle.is_current());
      return 10 + place;
    };
    EXPECT_EQ(call_first_free({&busy, &idle}, job), 11U);
    EXPECT_EQ(idle.call([&] { return call_first_free({&busy, &idle}, job); }), 11U);
    EXPECT_THROW(call_first_free({&busy, &idle},
                                 [](std::size_t) -> std::size_t { throw std::range_error("no"); }),
                 std::range_error);
    go.set_value();
  }
  EXPECT_EQ(calls, 2);
}

}  // namespace
}  // namespace spillway::device
