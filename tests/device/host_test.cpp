#include "device/host.hpp"

#include <gtest/gtest.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <vector>

#include "device/buffer.hpp"
#include "device/sizes.hpp"
#include "tests/support/scratch_folder.hpp"

namespace spillway::device {
namespace {

class AvailableMemory : public testing::Test {
 protected:
  void SetUp() override { put("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 4000 kB\n"); }

  void put(const char* name, const char* text) const {
    const std::filesystem::path file = root_.path() / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }
  [[nodiscard]] std::size_t bytes(Nodes nodes = Nodes::all) const {
    return available_host_bytes(nodes, root_.path());
  }

 private:
  test::ScratchFolder root_;
};

TEST_F(AvailableMemory, IsWhatTheKernelSaysWhenNoGroupHasALimit) {
  put("proc/self/cgroup", "0::/job\n");
  put("sys/fs/cgroup/job/memory.max", "max\n");
  EXPECT_EQ(bytes(), 4000 * kib);
}

TEST_F(AvailableMemory, IsTheTightestRoomInAnyEnclosingGroup) {
  put("proc/self/cgroup", "0::/job/step\n");
  put("sys/fs/cgroup/job/step/memory.max", "90000\n");
  put("sys/fs/cgroup/job/memory.max", "50000\n");
  put("sys/fs/cgroup/job/memory.current", "30000\n");
  put("sys/fs/cgroup/job/memory.stat", "anon 20000\ninactive_file 7000\n");
  EXPECT_EQ(bytes(), 27000U);
  put("sys/fs/cgroup/job/memory.current", "60000\n");
  EXPECT_EQ(bytes(), 0U);
}

TEST_F(AvailableMemory, ReadsFirstGenerationGroupsToo) {
  put("proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n");
  put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "50000\n");
  put("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "10000\n");
  EXPECT_EQ(bytes(), 40000U);
}

TEST_F(AvailableMemory, MayLeaveOutTheNodesThatAreGpus) {
  EXPECT_EQ(bytes(Nodes::with_cpus), 4000 * kib);
  put("sys/devices/system/node/online", "0-1\n");
  put("sys/devices/system/node/node0/cpulist", "0-71\n");
  put("sys/devices/system/node/node0/meminfo", "Node 0 MemFree: 900 kB\n");
  put("sys/devices/system/node/node1/cpulist", "\n");
  put("sys/devices/system/node/node1/meminfo",
      "Node 1 MemTotal: 3000 kB\nNode 1 MemFree: 2500 kB\n");
  EXPECT_EQ(bytes(Nodes::with_cpus), 1500 * kib);
  EXPECT_EQ(bytes(), 4000 * kib);
}

TEST(HostPages, MayPreferANumaNode) {
  HostPages pages;
  const Storage memory(pages, mib);
  int policy = -1;
  const auto read_policy = [&] {
    return syscall(SYS_get_mempolicy, &policy, nullptr, 0, memory.data(), MPOL_F_ADDR);
  };
  if (read_policy() != 0) GTEST_SKIP() << "needs a kernel that offers memory policies";
  for (const int node : {-1, 1000, 0}) {
    prefer_node(memory.data(), mib, node);
    ASSERT_EQ(read_policy(), 0);
    EXPECT_EQ(policy, node == 0 ? MPOL_PREFERRED : MPOL_DEFAULT) << node;
  }
}

TEST(CopyPastCache, CopiesExactlyItsBytesAtAnyAlignment) {
  std::vector<unsigned char> from(mib + 64);
  std::iota(from.begin(), from.end(), 1);
  for (const std::size_t shift : {0, 4, 8, 13}) {
    const std::size_t count = mib + 3 * shift;
    std::vector<unsigned char> wanted(from.size());
    std::copy_n(from.data() + 1, count, wanted.data() + shift);
    std::vector<unsigned char> to(from.size());
    copy_past_cache(reinterpret_cast<std::byte*>(to.data() + shift),
                    reinterpret_cast<const std::byte*>(from.data() + 1), count);
    EXPECT_TRUE(to == wanted) << "shift " << shift;
  }
}

}  // namespace
}  // namespace spillway::device
