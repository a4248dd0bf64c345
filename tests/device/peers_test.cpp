#include "device/peers.hpp"

#include <gmock/gmock.h>

#include <set>
#include <spillway/errors.hpp>
#include <utility>

#include "device/context_pool.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/gpu.hpp"

namespace spillway::device {
namespace {

using testing::FieldsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

/// GPUs 0 and 1 have a fast link, and the others slow ones.
struct PretendHost {
  using Pairs = std::set<std::pair<int, int>>;

  std::vector<PeerLink> link(const std::vector<int>& gpus) {
    return link_peers(gpus, {[&](int reader, int holder) -> std::optional<int> {
                               if (refused.contains({reader, holder})) return std::nullopt;
                               connected.emplace(reader, holder);
                               return reader + holder == 1 ? 0 : 1;
                             },
                             [&](int reader, int holder) { connected.erase({reader, holder}); },
                             [&](int reader, int holder) {
                               const bool straight = connected.contains({reader, holder}) ||
                                                     connected.contains({holder, reader});
                               return straight ? !lossy.contains({reader, holder}) : host_is_sound;
                             }});
  }

  Pairs refused{}, lossy{}, connected{};
  bool host_is_sound = true;
};

TEST(PeerLinks, AreThoseThatTheDriverOffers) {
  PretendHost host{.refused = {{1, 2}, {2, 1}, {2, 0}}};
  EXPECT_THAT(host.link({2, 0, 1}),
              UnorderedElementsAre(FieldsAre(0, 1, 0), FieldsAre(1, 0, 0), FieldsAre(0, 2, 1)));
  EXPECT_THAT(host.link({1}), IsEmpty());
}

TEST(PeerLinks, APairThatLosesCopiesEitherWayGoesThroughTheHost) {
  PretendHost host{.lossy = {{2, 0}, {1, 2}}};
  EXPECT_THAT(host.link({0, 1, 2}), UnorderedElementsAre(FieldsAre(0, 1, 0), FieldsAre(1, 0, 0)));
  EXPECT_EQ(host.connected, (PretendHost::Pairs{{0, 1}, {1, 0}}));
}

TEST(PeerLinks, APairWithNoSoundWayIsRefused) {
  PretendHost host{.lossy = {{0, 3}}, .host_is_sound = false};
  EXPECT_THAT(test::failure_of<DeviceError>([&] { return host.link({0, 3}); }),
              testing::HasSubstr("between cuda:0 and cuda:3"));
}

TEST(PeerLinks, ATrialCopyArrivesOnASoundMachine) {
  const ContextPool pool("cpu", 2);
  EXPECT_TRUE(copy_arrives(pool[0], pool[1]));
}

TEST(GpuPeerLinks, HaveAStreamOfTheirOwn) {
  SPILLWAY_REQUIRE_GPU();
  const ContextPool pool("cuda", 1);
  EXPECT_EQ(&pool[0].peer_stream() != &pool[0].upload_stream(), pool.size() > 1);
}

TEST(GpuPeerLinks, CopiesArriveWithAndWithoutPeerAccess) {
  SPILLWAY_REQUIRE_GPU();
  for (const bool peer_access : {false, true}) {
    const ContextPool pool(select_gpus("cuda"), 2, peer_access);
    if (!peer_access) {
      EXPECT_THAT(pool.peer_links(), IsEmpty());
    }
    for (std::size_t i = 1; i < pool.size(); ++i) EXPECT_TRUE(copy_arrives(pool[i], pool[0])) << i;
  }
}

}  // namespace
}  // namespace spillway::device
