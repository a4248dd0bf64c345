// Saving and loading. checkpoint_format_test.cpp has bad files, and programs/kill_saver.sh kills.
#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <array>
#include <filesystem>
#include <set>
#include <spillway/nn.hpp>
#include <string>
#include <vector>

#include "runtime/io/files/file.hpp"
#include "tests/files/file_fixture.hpp"
#include "tests/runtime/sparse_shapes.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"
#include "tests/support/shared_folder.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

namespace fs = std::filesystem;

using Doubles = Matrix<double>;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

template <Element T>
std::vector<std::array<Index, 5>> cuts_of(const Matrix<T>& matrix) {
  std::vector<std::array<Index, 5>> cuts;
  for (const BlockLocation& block : locate(matrix)) {
    cuts.push_back({block.rows.begin, block.rows.end, block.cols.begin, block.cols.end,
                    static_cast<Index>(block.size.count)});
  }
  return cuts;
}

template <Element T>
void check_round_trip(Runtime& runtime, const Matrix<T>& matrix) {
  SCOPED_TRACE(testing::Message() << matrix.rows() << " x " << matrix.cols());
  const SharedFolder folder;
  save(folder.path() / "c", {{"m", matrix}});
  const Matrix<T> back = Checkpoint(runtime, folder.path() / "c").load<T>("m");
  EXPECT_EQ(back.is_sparse(), matrix.is_sparse());
  EXPECT_TRUE(identical(back, download(matrix)));
  EXPECT_EQ(cuts_of(back), cuts_of(matrix));
  for (const Axis axis : axes) {
    EXPECT_TRUE(identical(sum(back, axis), download(sum(matrix, axis))));
  }
}

Doubles random_entries(Runtime& runtime, Extents extents, Cell density = 0.1L) {
  return upload_sparse(
      runtime, thinned(random_matrix(extents.rows, extents.cols, Seed{1}), density, Seed{2}));
}

/// Once every rank has come this far.
std::set<std::string> names_in(const fs::path& folder) {
  std::ignore = gather({0});
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  std::ignore = gather({0});
  return names;
}

void on_first_rank(const std::function<void()>& work) {
  if (job_rank() == 0) work();
  std::ignore = gather({0});
}

SPILLWAY_SUITE(Checkpoints, all_configurations());

TEST_P(Checkpoints, DenseMatricesKeepTheirCellsAndCuts) {
  for (const auto [rows, cols] : {Extents{301, 7}, {40, 109}, {2, 1100}, {1, 1}}) {
    const Doubles x = rt().random_normal<double>(rows, cols, 1).eval();
    check_round_trip(rt(), x);
    check_round_trip(rt(), x.t());
    check_round_trip(rt(), x.slice({rows / 3, rows}, {cols / 5, cols}));
  }
  check_round_trip(rt(), rt().random_normal<float>(90, 50, 2).eval());
  check_round_trip(rt(), upload<Index>(table({{highest_index, 0}, {lowest_index, -3}})));
  check_round_trip(rt(), upload(table({{-0.0L, not_a_number, infinity}})));
}

TEST_P(Checkpoints, ASliceAcrossOneCutKeepsIt) {
  check_round_trip(rt(), rt().random_normal<double>(301, 7, 1).eval().slice({60, 70}));
}

TEST_P(Checkpoints, RowsLongerThanABlockStayWhole) {
  const Doubles x = rt().random_normal<double>(3, 2 * 400, 1);
  check_round_trip(rt(), nn::add_bias(x, rt().full<double>(1, 2, 1)));
}

TEST_P(Checkpoints, SparseMatricesKeepTheirEntriesAndTiles) {
  for (const Extents extents : sparse_shapes::shapes) {
    check_round_trip(rt(), random_entries(rt(), extents));
    check_round_trip(rt(), random_entries(rt(), extents, 0.003L).t());
  }
  const Doubles a = random_entries(rt(), {40, 30});
  check_round_trip(rt(), a.cast<float>());
  check_round_trip(rt(), (a * 2).cast<Index>());  // It stores some zeros.
  check_round_trip(rt(), upload_sparse(rt(), scalar(3)));
}

TEST_P(Checkpoints, EmptyMatricesKeepTheirShapes) {
  for (const auto [rows, cols] : {Extents{0, 0}, {0, 5}, {700, 0}}) {
    check_round_trip(rt(), rt().zeros<double>(rows, cols));
    check_round_trip(rt(), rt().zeros<float>(rows, cols).to_sparse().t());
  }
  check_round_trip(rt(), upload_sparse(rt(), HostMatrix(5, 4)));
}

TEST_P(Checkpoints, SharedPatternsAreSharedAgain) {
  const SharedFolder folder;
  const Doubles a = random_entries(rt(), {75, 109});
  const Doubles b = floor(a * 2);  // Its stored zeros outlast a product only on one pattern.
  save(folder.path() / "c", {{"a", a}, {"b", b}});
  const Checkpoint saved(rt(), folder.path() / "c");
  const Doubles product = saved.load<double>("a") * saved.load<double>("b");
  EXPECT_EQ(cuts_of(product), cuts_of(a * b));
  EXPECT_TRUE(identical(sum(product, per_row), download(sum(a * b, per_row))));
}

TEST_P(Checkpoints, NamesAreOnlyData) {
  const SharedFolder folder;
  const std::vector<std::string> names{"../x", "/",    "a\nb",     std::string("a\0b", 3),
                                       "a",    "{}%s", "\xff\xfe", std::string(5000, 'n')};
  std::vector<NamedMatrix> matrices;
  matrices.reserve(names.size());
  for (const std::string& name : names) {
    matrices.emplace_back(name, rt().full<Index>(1, 1, std::ssize(matrices)));
  }
  save(folder.path() / "c", matrices);
  EXPECT_THAT(names_in(folder.path()), ElementsAre("c"));
  const Checkpoint saved(rt(), folder.path() / "c");
  EXPECT_EQ(saved.names(), names);
  for (Index i = 0; i < std::ssize(names); ++i) EXPECT_EQ(saved.load<Index>(names[i]).item(), i);
}

TEST_P(Checkpoints, LoopBodiesSaveAndLoadByThemselves) {
  const SharedFolder folder;
  const Doubles x = rt().random_normal<double>(301, 7, 1).eval();
  const Doubles a = random_entries(rt(), {301, 7});
  save(folder.path() / "outer", {{"x", x}, {"a", a}, {"b", a * 2}});
  const Checkpoint outer(rt(), folder.path() / "outer");
  const auto results = rt().parfor_map(0, 6, [&](Index i) {
    const fs::path path = folder.path() / std::to_string(i);
    save(path, {{"x", x}, {"a", a}, {"own", outer.load<double>("x") * i}});
    const Checkpoint inner(rt(), path);
    return inner.load<double>("own") + inner.load<double>("x") + inner.load<double>("a") +
           outer.load<double>("b");
  });
  for (Index i = 0; i < 6; ++i) EXPECT_TRUE(identical(results[i], download(x * i + x + a + a * 2)));
  EXPECT_TRUE(identical(outer.load<double>("a"), download(a)));
  check_round_trip(rt(), results[3]);
}

class CheckpointFiles : public ConfiguredTest {
 protected:
  [[nodiscard]] const SharedFolder& folder() const { return folder_; }
  [[nodiscard]] fs::path path() const { return folder_.path() / "c"; }

  void save_number(const fs::path& to, double number) {
    save(to, {{"x", rt().full<double>(301, 7, number)}});
  }
  double number_in(const fs::path& from) {
    return max(Checkpoint(rt(), from).load<double>("x")).item();
  }
  void restart_with_block_size(Bytes size) {
    Options changed = options();
    changed.block_size = size;
    restart(changed);
  }

 private:
  SharedFolder folder_;
};

INSTANTIATE_TEST_SUITE_P(Api, CheckpointFiles, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(CheckpointFiles, HaveTheSameBytesOnAnyRanksAndDevices) {
  const auto save_from = [](Runtime& runtime, const fs::path& to) {
    save(to, {{"x", runtime.random_normal<float>(70, 109, 1)},
              {"a", random_entries(runtime, {75, 109})}});
  };
  restart_with_split(3);
  save_from(rt(), path());
  Runtime alone(standalone(options()));
  const ScratchFolder own;
  save_from(alone, own.path() / "c");
  EXPECT_TRUE(contents_of(path()) == contents_of(own.path() / "c"));
}

TEST_P(CheckpointFiles, SmallerBlocksAreCutAgainAndLargerOnesAreNot) {
  std::vector<HostMatrix> wanted;
  std::vector<std::vector<std::array<Index, 5>>> cuts;
  {
    const Doubles tiles = rt().random_normal<double>(50, 109, 1).eval();
    const Doubles a = random_entries(rt(), {75, 109});
    std::vector<NamedMatrix> named;
    for (const Doubles& x : {tiles, tiles.slice({3, 47}, {5, 100}).t(), a, a.t(),
                             rt().random_normal<double>(301, 7, 2)}) {
      named.emplace_back(std::to_string(named.size()), x);
      wanted.push_back(download(x));
      cuts.push_back(cuts_of(x));
    }
    save(path(), named);
  }
  for (const Bytes size : {Bytes(256), 1_MiB}) {
    restart_with_block_size(size);
    const Checkpoint saved(rt(), path());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const Doubles back = saved.load<double>(std::to_string(i));
      EXPECT_TRUE(identical(back, wanted[i])) << i;
      EXPECT_EQ(cuts_of(back) == cuts[i], size.count > tiny_block_size.count) << i;
      for (const auto& block : locate(back)) EXPECT_LE(block.size.count, size.count) << i;
    }
  }
}

TEST_P(CheckpointFiles, BlocksOfManyChunksAreCheckedThroughout) {
  constexpr Index rows = 420'001;
  const auto dense = [&] { return rt().random_uniform<double>(rows, 3, 1); };
  const auto sparse = [&] { return floor(dense() * 8).to_sparse(); };
  Options roomy = options();
  roomy.device_memory = 2_GiB;
  roomy.block_size = 256_MiB;
  restart(roomy);
  save(path(), {{"a", sparse()}, {"x", dense()}});
  for (const Bytes size : {256_MiB, 512_KiB}) {
    roomy.block_size = size;
    restart(roomy);
    const Checkpoint saved(rt(), path());
    EXPECT_TRUE(saved.load<double>("x").to_vector() == dense().to_vector());
    EXPECT_TRUE(has_entries(saved.load<double>("a"), sparse().to_csr()));
  }
  on_first_rank([&] { damage(path(), static_cast<Index>(fs::file_size(path())) - 3'000'000); });
  EXPECT_THAT(failure_of<FileError>([&] { return number_in(path()); }), HasSubstr("checksum"));
}

TEST_P(CheckpointFiles, OneThatIsOpenOutlastsALaterSave) {
  save_number(path(), 1);
  const Checkpoint old(rt(), path());
  save_number(path(), 2);
  EXPECT_EQ(min(old.load<double>("x")).item(), 1);
  EXPECT_EQ(number_in(path()), 2);
}

TEST_P(CheckpointFiles, AMissingNameAndAWrongTypeAreNamed) {
  save(path(), {{"w", rt().zeros<float>(2, 2)}, {"step", rt().zeros<Index>(1, 1)}});
  const Checkpoint saved(rt(), path());
  EXPECT_TRUE(saved.contains("w") && saved.holds<float>("w"));
  EXPECT_FALSE(saved.contains("v") || saved.holds<float>("v") || saved.holds<double>("w"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return saved.load<float>("v"); }),
              HasSubstr(R"(no matrix named "v"; it has "w", "step")"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return saved.load<double>("w"); }),
              HasSubstr("of type float, not double"));
}

TEST_P(CheckpointFiles, BadArgumentsWriteNothing) {
  const Doubles x = rt().zeros<double>(2, 2);
  Runtime other(standalone(options()));
  const auto refusal = [&](const std::vector<NamedMatrix>& matrices) {
    return failure_of<ArgumentError>([&] { save(path(), matrices); });
  };
  EXPECT_THAT(refusal({}), HasSubstr("no matrix"));
  EXPECT_THAT(refusal({{"", x}}), HasSubstr("a name is empty"));
  EXPECT_THAT(refusal({{"x", x}, {"x", x}}), HasSubstr("two matrices are named \"x\""));
  EXPECT_THAT(refusal({{"x", x}, {"y", Doubles()}}),
              AllOf(HasSubstr("\"y\""), HasSubstr("nothing")));
  EXPECT_THAT(refusal({{"x", x}, {"y", other.zeros<double>(1, 1)}}), HasSubstr("runtimes"));
  if (job_size() > 1) {
    EXPECT_THAT(refusal({{std::to_string(job_rank()), x}}), HasSubstr("rank 1 passed another"));
  }
  EXPECT_THAT(names_in(folder().path()), ElementsAre());
}

TEST_P(CheckpointFiles, RanksMustOpenTheSameOne) {
  if (job_size() == 1) GTEST_SKIP() << "is about several ranks";
  save_number(folder().path() / "0", 1);
  save_number(folder().path() / "1", 2);
  const auto refusal = [&](const char* on_others) {
    return failure_of<FileError>(
        [&] { return number_in(folder().path() / (job_rank() == 0 ? "0" : on_others)); });
  };
  EXPECT_THAT(refusal("1"), HasSubstr("rank 1 sees another checkpoint"));
  EXPECT_THAT(refusal("missing"), AllOf(HasSubstr("No such file"), HasSubstr("on rank 1")));
}

TEST_P(CheckpointFiles, OtherFilesAreNeitherLoadedNorReplaced) {
  const fs::path table = folder().save("data.csv", "1,2\n");
  const fs::path pipe = folder().path() / "pipe";
  on_first_rank([&] { ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0); });
  for (const fs::path& bad : {table, pipe, folder().path(), folder().path() / "no/c", fs::path()}) {
    EXPECT_THROW(save_number(bad, 1), FileError) << bad;
    EXPECT_THROW(number_in(bad), FileError) << bad;
  }
  EXPECT_EQ(contents_of(table), "1,2\n");
  EXPECT_THAT(names_in(folder().path()), ElementsAre("data.csv", "pipe"));
  save_number(folder().save("c", ""), 3);  // As mktemp leaves one.
  EXPECT_EQ(number_in(path()), 3);
}

TEST_P(CheckpointFiles, AFailedValueLeavesTheEarlierOne) {
  save_number(path(), 1);
  const Doubles singular = rt().zeros<double>(3, 3);
  EXPECT_THROW(save(path(), {{"x", solve(singular, singular)}}), NumericError);
  EXPECT_EQ(number_in(path()), 1);
  EXPECT_THAT(names_in(folder().path()), ElementsAre("c"));
}

TEST_P(CheckpointFiles, AWriteThatFailsOnOneRankLeavesTheEarlierOne) {
  save_number(path(), 1);
  const Doubles x = rt().full<double>(3001, 7, 2).eval();
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{(1_MiB).count, usual.rlim_max};
  if (job_rank() == job_size() - 1) setrlimit(RLIMIT_FSIZE, &small);
  const std::string failure = failure_of<FileError>([&] { save(path(), {{"x", x}}); });
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(failure, HasSubstr("cannot be written: File too large"));
  EXPECT_EQ(number_in(path()), 1);
  EXPECT_THAT(names_in(folder().path()), ElementsAre("c"));
}

TEST_P(CheckpointFiles, OnlyItsOwnAbandonedDraftsAreRemoved) {
  const auto draft_of = [](std::string_view name, char digit) {
    return fmt::format(".spillway-checkpoint-{:016x}-{}", XXH3_64bits(name.data(), name.size()),
                       std::string(16, digit));
  };
  std::set<std::string> kept{"c.tmp",
                             ".spillway-0123456789abcdef",
                             draft_of("d", '0'),
                             draft_of("c", 'x'),
                             draft_of("c", '0') + ".bak",
                             draft_of("c", '1')};
  for (const std::string& name : kept) std::ignore = folder().save(name, "data");
  const fs::path under_way = folder().path() / draft_of("c", '1');
  const files::File held(open(under_way.c_str(), O_RDWR | O_CLOEXEC), {});
  on_first_rank([&] {
    ASSERT_EQ(flock(held.descriptor(), LOCK_EX), 0);
    fs::create_symlink("c.tmp", folder().path() / draft_of("c", '2'));
    fs::create_directory(folder().path() / draft_of("c", '3'));
  });
  kept.insert({draft_of("c", '2'), draft_of("c", '3'), "c"});
  std::ignore = folder().save(draft_of("c", 'a'), "abandoned");
  save_number(path(), 1);
  EXPECT_EQ(names_in(folder().path()), kept);
}

TEST_P(CheckpointFiles, SavesThatRaceLeaveOneOfThem) {
  rt().parfor(0, 40, [&](Index i) { save_number(path(), static_cast<double>(i)); },
              {.rank_local = true});
  const Doubles x = Checkpoint(rt(), path()).load<double>("x");
  EXPECT_EQ(min(x).item(), max(x).item());
  EXPECT_THAT(names_in(folder().path()), ElementsAre("c"));
}

SPILLWAY_PRESSURE_SUITE(CheckpointsUnderPressure);

TEST_P(CheckpointsUnderPressure, MatricesLargerThanDeviceAndHostPassThrough) {
  start({.device = 24, .host = 4, .disk = 4096, .block_size = 16_KiB});
  const SharedFolder folder;
  const Counting x = upload_counting(rt(), {8000, 32}, 1);
  save(folder.path() / "c", {{"x", x.matrix}, {"a", x.matrix.to_sparse()}});
  const Checkpoint saved(rt(), folder.path() / "c");
  for (const std::string& name : saved.names()) {
    reset_stats();
    const Counting back{saved.load<double>(name), 1};
    EXPECT_GT(job_total(settled_stats().bytes_to_disk), 0U) << name;
    EXPECT_TRUE(back.reads_back()) << name;
    EXPECT_TRUE(back.adds_up()) << name;
  }
}

TEST_P(CheckpointsUnderPressure, ALoadWithoutRoomSaysSo) {
  const SharedFolder folder;
  start({.device = 256});
  save(folder.path() / "c", {{"x", panels(64).matrix}, {"small", rt().full<double>(1, 1, 5)}});
  start({.device = 8});
  const Checkpoint saved(rt(), folder.path() / "c");
  EXPECT_THROW(std::ignore = saved.load<double>("x"), OutOfMemory);
  EXPECT_EQ(saved.load<double>("small").item(), 5);
}

TEST_P(CheckpointsUnderPressure, NoBlockPassesBetweenRanks) {
  start({.device = 64});
  const SharedFolder folder;
  const Counting x = panels(12);
  reset_stats();
  save(folder.path() / "c", {{"x", x.matrix}});
  const Counting back{Checkpoint(rt(), folder.path() / "c").load<double>("x")};
  EXPECT_EQ(settled_stats().bytes_from_other_ranks, 0U);
  EXPECT_TRUE(back.reads_back());
}

}  // namespace
}  // namespace spillway::test
