#include "tests/support/fixture.hpp"

#include <map>
#include <ostream>
#include <tuple>

#include "tests/support/environment.hpp"
#include "tests/support/gpu.hpp"

namespace spillway::test {
namespace {

// Budgets are explicit so that several test processes can share a machine or a GPU.
Options default_blocks(const char* devices, Bytes budget) {
  return {.devices = devices, .split = 1, .device_memory = budget, .stats = false, .fusion = true};
}

Options tiny_blocks(const char* devices, int split, bool fusion = true) {
  return {.devices = devices,
          .split = split,
          .device_memory = 256_MiB,
          .block_size = tiny_block_size,
          .stats = false,
          .fusion = fusion};
}

/// The same number of devices, on as many of `SPILLWAY_TEST_GPUS` GPUs as divide it. They are taken
/// from the last down, so that a device's number is not its GPU's.
Options spread_over_gpus(Options options) {
  const auto setting = variable("SPILLWAY_TEST_GPUS");
  // NCCL sees through the shim.
  if (!setting || options.devices != "cuda:0" || options.transport == Transport::nccl)
    return options;
  const int gpus = std::stoi(*setting);
  const int devices = options.split.value_or(1);
  int used = gpus;
  while (devices % used != 0) --used;
  std::string list = "cuda:" + std::to_string(gpus - 1);
  for (int i = 2; i <= used; ++i) list += "," + std::to_string(gpus - i);
  options.devices = list;
  options.split = devices / used;
  return options;
}

/// Keeps a runtime for each configuration. A failed test may have left its runtime unusable.
class SharedRuntimes : public testing::EmptyTestEventListener {
 public:
  static SharedRuntimes& instance() {
    static SharedRuntimes* const listener = [] {
      auto* made = new SharedRuntimes;  // GoogleTest owns it
      testing::UnitTest::GetInstance()->listeners().Append(made);
      return made;
    }();
    return *listener;
  }

  std::shared_ptr<Runtime> get(const Options& options) {
    // These are the fields in which configurations differ.
    std::shared_ptr<Runtime>& runtime = runtimes_[{
        options.devices.value(), options.split.value(), options.device_memory.value().count,
        options.block_size.value_or(Bytes(0)).count, options.fusion.value()}];
    if (!runtime) runtime = std::make_shared<Runtime>(options);
    runtime->reset_stats();
    return runtime;
  }

 private:
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    if (last_ != nullptr && last_->result()->Failed()) runtimes_.clear();
  }
  void OnTestEnd(const testing::TestInfo& test) override { last_ = &test; }
  void OnTestProgramEnd(const testing::UnitTest& /*run*/) override { runtimes_.clear(); }

  using Key = std::tuple<std::string, int, std::uint64_t, std::uint64_t, bool>;
  std::map<Key, std::shared_ptr<Runtime>> runtimes_;
  const testing::TestInfo* last_ = nullptr;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Configuration& configuration) {
  return out << configuration.name;
}

std::vector<Configuration> all_configurations() {
  std::vector<Configuration> configurations = default_block_configurations();
  configurations.insert(configurations.end(),
                        {{"cpu_split3", tiny_blocks("cpu", 3)},
                         {"cpu_split4", tiny_blocks("cpu", 4)},
                         {"cpu_unfused", tiny_blocks("cpu", 2, /*fusion=*/false)},
                         {"cuda_split4", tiny_blocks("cuda:0", 4)},
                         {"cuda_unfused", tiny_blocks("cuda:0", 2, /*fusion=*/false)}});
  return configurations;
}

std::vector<Configuration> default_block_configurations() {
  return {{"cpu_split1", default_blocks("cpu", 1_GiB)},
          {"cuda_split1", default_blocks("cuda:0", 4_GiB)}};
}

std::vector<Configuration> back_ends() {
  return {{"cpu", tiny_blocks("cpu", 1)}, {"cuda", tiny_blocks("cuda:0", 1)}};
}

Options standalone(Options options) {
  options.transport = Transport::automatic;
  options.standalone = true;
  return options;
}

void RuntimeFixture::SetUp() {
  if (on_gpu()) SPILLWAY_REQUIRE_GPU();
}

void RuntimeFixture::TearDown() {
  // A late fault then fails the test that caused it.
  if (runtime_) runtime_->wait();
}

bool RuntimeFixture::on_gpu() const { return options().devices.value_or("").starts_with("cuda"); }

Runtime& RuntimeFixture::rt() {
  if (!runtime_ && job_size() > 1) runtime_ = SharedRuntimes::instance().get(options());
  if (!runtime_) restart(options());
  return *runtime_;
}

void RuntimeFixture::restart(const Options& changed) {
  if (runtime_) runtime_->wait();
  runtime_.reset();
  runtime_ = std::make_shared<Runtime>(spread_over_gpus(changed));
}

void RuntimeFixture::restart_with_split(int split) {
  Options changed = options();
  changed.split = split;
  restart(changed);
}

}  // namespace spillway::test
