// Files, to and from matrices. The parsers and writers themselves are tested in tests/files.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "tests/files/file_fixture.hpp"
#include "tests/support/data.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"
#include "tests/support/shared_folder.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

namespace fs = std::filesystem;

using Doubles = Matrix<double>;
using testing::AllOf;
using testing::HasSubstr;

constexpr std::array<std::string_view, 5> file_names{"m.csv", "m.tsv", "m.npy", "m.mtx", "m.svm"};

/// Writes a matrix in every format, and expects the cells of `wanted` back.
template <Element T>
void check_round_trips(Runtime& runtime, const Matrix<T>& matrix, const HostMatrix& wanted) {
  const SharedFolder folder;
  for (const std::string_view name : file_names) {
    SCOPED_TRACE(testing::Message() << name << ", " << wanted.rows() << " x " << wanted.cols());
    write(folder.path() / name, matrix);
    ReadOptions options;
    if (name == "m.svm") options.features = wanted.cols() - 1;
    const Matrix<T> back = runtime.read<T>(folder.path() / name, options);
    EXPECT_EQ(back.is_sparse(), name == "m.svm" || (name == "m.mtx" && matrix.is_sparse()));
    EXPECT_TRUE(matches(back, wanted, {.signed_zeros = !back.is_sparse()}));
  }
}

SPILLWAY_SUITE(MatrixFiles, all_configurations());

TEST_P(MatrixFiles, DenseMatricesComeBackExactly) {
  // With tiny blocks these are row panels, tiles, and a row longer than a block.
  for (const auto [rows, cols] : {Extents{301, 7}, {40, 109}, {2, 1100}, {70, 1}}) {
    const Doubles x = rt().random_normal<double>(rows, cols, 1);
    check_round_trips(rt(), x, download(x));
  }
}

TEST_P(MatrixFiles, SparseMatricesComeBackExactly) {
  for (const auto [rows, cols] : {Extents{75, 109}, {9, 1100}, {1100, 3}}) {
    const HostMatrix host = thinned(random_matrix(rows, cols, Seed{1}), 0.05L, Seed{2});
    check_round_trips(rt(), upload_sparse(rt(), host), host);
  }
  check_round_trips(rt(), upload_sparse(rt(), HostMatrix(5, 4)), HostMatrix(5, 4));
}

TEST_P(MatrixFiles, TransposesAndOtherTypesComeBackExactly) {
  const HostMatrix host = thinned(random_matrix(30, 45, Seed{3}), 0.3L, Seed{4});
  check_round_trips(rt(), upload<float>(host).t(), reference::transpose(host));
  check_round_trips(rt(), upload_sparse<float>(rt(), host).t(), reference::transpose(host));
  const HostMatrix whole = table({{highest_index, 0, -3}, {0, lowest_index + 1, 0}});
  check_round_trips(rt(), upload<Index>(whole), whole);
  check_round_trips(rt(), upload<Index>(whole).to_sparse(), whole);
}

TEST_P(MatrixFiles, UnusualNumbersComeBackExactly) {
  const HostMatrix host = table({{-0.0L, infinity, 0x1p-1074L}, {not_a_number, -infinity, 0}});
  check_round_trips(rt(), upload(host), host);
}

TEST_P(MatrixFiles, StoredZerosAreNotWritten) {
  const SharedFolder folder;
  const fs::path path = folder.path() / "m.mtx";
  write(path, maximum(upload_sparse(rt(), table({{-1, 0, 2}, {0, -3, 0}})), 0));
  EXPECT_THAT(contents_of(path), testing::EndsWith("\n2 3 1\n1 3 2\n"));
  EXPECT_EQ(rt().read<double>(path).nnz(), 1);
}

TEST_P(MatrixFiles, OptionsReachTheReaderAndTheWriter) {
  const SharedFolder folder;
  const fs::path path = folder.path() / "table.txt";
  write(path, upload(table({{1, 2.5}, {3, 4}})),
        {.format = Format::csv, .separator = ';', .header = {"a", "b"}});
  EXPECT_EQ(contents_of(path), "a;b\n1;2.5\n3;4\n");
  EXPECT_TRUE(is_dense_with(rt().read<float>(path, {.format = Format::csv, .columns = {"b"}}),
                            table({{2.5}, {4}})));
}

TEST_P(MatrixFiles, EntriesAreMirroredAndAddedUp) {
  const SharedFolder folder;
  const fs::path graph = folder.save(
      "g.mtx",
      "%%MatrixMarket matrix coordinate real skew-symmetric\n3 3 3\n3 1 2\n2 1 1\n3 1 5\n");
  EXPECT_TRUE(is_sparse_with(rt().read<double>(graph), table({{0, -1, -7}, {1, 0, 0}, {7, 0, 0}})));
  const fs::path samples = folder.save("s.libsvm", "1 2:5\n-1\n0 1:3 3:4\n");
  EXPECT_TRUE(is_sparse_with(rt().read<float>(samples),
                             table({{0, 5, 0, 1}, {0, 0, 0, -1}, {3, 0, 4, 0}})));
}

TEST_P(MatrixFiles, ABadFileIsAnErrorThatHarmsNothing) {
  const SharedFolder folder;
  const auto refusal = [&](std::string_view name, std::string_view bytes) {
    const fs::path path = folder.save(name, bytes);
    return failure_of<Error>([&] { return rt().read<double>(path); });
  };
  std::string rows;
  std::string samples;
  for (int i = 0; i < 900; ++i) {
    rows += i == 876 ? "1,x\n" : "1,2\n";
    samples += i == 876 ? "1 1:x\n" : "1 1:2\n";
  }
  EXPECT_THAT(refusal("bad.csv", rows), AllOf(HasSubstr("bad.csv"), HasSubstr("877")));
  EXPECT_THAT(refusal("bad.svm", samples), AllOf(HasSubstr("bad.svm"), HasSubstr("877")));
  EXPECT_THAT(
      refusal("cut.mtx", "%%MatrixMarket matrix coordinate real general\n9 9 2\n1 1 1.0000\n"),
      HasSubstr("cut.mtx"));
  EXPECT_THROW((void)rt().read<double>(folder.path() / "absent.npy"), FileError);
  EXPECT_TRUE(matches(rt().read<double>(folder.save("good.csv", "1,2\n")), table({{1, 2}})));
}

TEST_P(MatrixFiles, RanksDoNotBlendDifferentFiles) {
  if (job_size() == 1) GTEST_SKIP() << "is about several ranks";
  const ScratchFolder own;
  std::ofstream(own.path() / "m.csv") << (job_rank() == 1 ? "5,6\n7,8\n" : "1,2\n3,4\n");
  EXPECT_THAT(failure_of<FileError>([&] { return rt().read<double>(own.path() / "m.csv"); }),
              HasSubstr("other contents on rank 1"));
}

TEST_P(MatrixFiles, AFailedWriteLeavesTheOldFile) {
  const SharedFolder folder;
  const Doubles singular = solve(upload(HostMatrix(2, 2)), upload(numbered(2, 2)));
  const Doubles s = upload_sparse(rt(), numbered(2, 2));
  for (const std::string_view name : file_names) {
    const fs::path path = folder.save(name, "old");
    EXPECT_THROW(write(path, singular), NumericError) << name;
    EXPECT_THROW(write(path, s * singular), NumericError) << name;
    EXPECT_EQ(contents_of(path), "old") << name;
  }
  EXPECT_THROW(write(folder.path() / "m.csv", s, {.header = {"only one"}}), ArgumentError);
  EXPECT_EQ(contents_of(folder.path() / "m.csv"), "old");
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(folder.path())), std::ssize(file_names));
  EXPECT_THAT(failure_of<Error>([&] { write(folder.path() / "absent" / "m.csv", s); }),
              HasSubstr("absent"));
}

TEST_P(MatrixFiles, LoopBodiesWriteAndRead) {
  const SharedFolder folder;
  const HostMatrix host = random_sparse(75, 45, Seed{5});
  const Doubles s = upload_sparse(rt(), host);
  const auto results = rt().parfor_map(0, std::ssize(file_names), [&](Index i) {
    const fs::path path = folder.path() / file_names.at(i);
    write(path, s * (i + 1));
    return rt().read<double>(path);
  });
  for (Index i = 0; i < std::ssize(file_names); ++i) {
    EXPECT_TRUE(matches(results.at(i), host * scalar(i + 1))) << file_names.at(i);
  }
}

SPILLWAY_PRESSURE_SUITE(FilesUnderPressure);

TEST_P(FilesUnderPressure, AFileLargerThanDeviceAndHostLoads) {
  start({.device = 24, .host = 4, .disk = 4096, .block_size = 16_KiB});
  const SharedFolder folder;
  const Counting x = upload_counting(rt(), {6000, 32}, 1);
  for (const std::string_view name : file_names) {
    write(folder.path() / name, x.matrix);
    reset_stats();
    const Counting back{rt().read<double>(folder.path() / name), 1};
    EXPECT_GT(job_total(settled_stats().bytes_to_disk), 0U) << name;
    EXPECT_TRUE(back.reads_back()) << name;
  }
}

SPILLWAY_SUITE(MatricesOfRealData, all_configurations());

TEST_P(MatricesOfRealData, HoldWhatTheParsersRead) {
  struct DataSet {
    const char* name;
    bool is_sparse;
  };
  for (const auto [name, is_sparse] : {DataSet{"csv/breast_cancer.csv", false},
                                       {"csv/digits.csv", false},
                                       {"nist/longley.csv", false},
                                       {"libsvm/heart_scale", true},
                                       {"mtx/494_bus.mtx", true},
                                       {"mtx/karate.mtx", true},
                                       {"mtx/plskz362.mtx", true},
                                       {"mtx/rosen7_b.mtx", false},
                                       {"mtx/west0479.mtx", true}}) {
    const auto path = data_file(name);
    if (!path) GTEST_SKIP() << name << " is not there; see SPILLWAY_TEST_DATA";
    const Loaded parsed = load(*path, {}, type_of<double>);
    const std::vector<double> cells = cells_of(parsed);
    const Doubles got = rt().read<double>(*path);
    EXPECT_EQ(got.is_sparse(), is_sparse) << name;
    EXPECT_TRUE(matches(
        got, tabulate(parsed.rows, parsed.cols,
                      [&](Index row, Index col) { return cells[row * parsed.cols + col]; })))
        << name;
  }
}

TEST_P(MatricesOfRealData, ScipysArchiveIsSparse) {
  const auto path = data_file("tables/s.npz");
  if (!path) GTEST_SKIP() << "tables/s.npz is not there; see SPILLWAY_TEST_DATA";
  EXPECT_TRUE(is_sparse_with(rt().read<double>(*path), table({{1.5, 2, 3}, {4, 5.25, -6}})));
}

TEST_P(MatricesOfRealData, TheKarateClubHas78TiesAnd45Triangles) {
  const auto path = data_file("mtx/karate.mtx");
  if (!path) GTEST_SKIP() << "mtx/karate.mtx is not there; see SPILLWAY_TEST_DATA";
  const Doubles ties = rt().read<double>(*path);
  EXPECT_EQ(ties.nnz(), 2 * 78);
  EXPECT_EQ(sum(ties * matmul(ties, ties)).item(), 6 * 45);
}

}  // namespace
}  // namespace spillway::test
