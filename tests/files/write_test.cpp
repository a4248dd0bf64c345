#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <spillway/errors.hpp>
#include <stdexcept>

#include "runtime/io/files/sink.hpp"
#include "tests/files/file_fixture.hpp"
#include "tests/support/failure.hpp"

namespace spillway::test {
namespace {

namespace fs = std::filesystem;

template <Element T>
void write(const fs::path& path, const std::vector<T>& cells, Index cols, bool is_sparse = false,
           const WriteOptions& options = {}, Index band_rows = 2) {
  const Index rows = std::ssize(cells) / cols;
  const auto is_stored = [](T cell) { return cell != 0 || std::signbit(cell); };
  const Index stored = std::ranges::count_if(cells, is_stored);
  const auto sink = files::open_sink(path, options, type_of<T>, rows, cols,
                                     is_sparse ? std::optional(stored) : std::nullopt);
  for (Index first = 0; first < rows; first += band_rows) {
    const Index count = std::min(band_rows, rows - first);
    const T* const band = cells.data() + first * cols;
    if (!is_sparse) {
      sink->write_dense(count, reinterpret_cast<const std::byte*>(band));
      continue;
    }
    std::vector<Index> offsets{0};
    std::vector<Index> columns;
    std::vector<T> values;
    for (Index i = 0; i < count * cols; ++i) {
      if (is_stored(band[i])) {
        columns.push_back(i % cols);
        values.push_back(band[i]);
      }
      if ((i + 1) % cols == 0) offsets.push_back(std::ssize(columns));
    }
    sink->write_sparse(offsets, columns, reinterpret_cast<const std::byte*>(values.data()));
  }
  sink->commit();
}

// Half are zero, and the rest have any bits but a NaN's, whose payload text does not keep.
template <Element T>
std::vector<T> random_cells(Index count, std::mt19937_64& random) {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> edges{Limits::max(),      Limits::lowest(),    Limits::denorm_min(),
                             Limits::infinity(), Limits::quiet_NaN(), -T{0}};
  std::vector<T> cells(static_cast<std::size_t>(count));
  for (T& cell : cells) {
    if (random() % 2 == 0) continue;
    const std::uint64_t bits = random();
    std::memcpy(&cell, &bits, sizeof cell);
    if (std::isnan(cell) || random() % 8 == 0) cell = edges[random() % edges.size()];
  }
  return cells;
}

class Write : public FileFixture {
 protected:
  Write() : FileFixture("out.csv") {}

  [[nodiscard]] std::string text_of(std::string_view name, bool is_sparse,
                                    const WriteOptions& options = {}) const {
    write<double>(folder().path() / name, {0.1, 0, 1, 0, 0, 0, -1e21, 0, 2}, 3, is_sparse, options);
    return contents_of(folder().path() / name);
  }

  template <Element T>
  void expect_round_trips(Index rows, Index cols, std::mt19937_64& random) const {
    const std::vector<T> cells = random_cells<T>(rows * cols, random);
    for (const char* const name : {"m.csv", "m.tsv", "m.npy", "m.mtx", "m.svm"}) {
      for (const bool is_sparse : {false, true}) {
        const fs::path file = folder().path() / name;
        write(file, cells, cols, is_sparse, {}, 1 + static_cast<Index>(random() % rows));
        const int parts = 1 + static_cast<int>(random() % 3);
        const Loaded loaded = load(file, {}, type_of<T>, {parts, 64 + random() % 4000});
        ASSERT_EQ(std::pair(loaded.rows, loaded.cols), std::pair(rows, cols)) << name;
        EXPECT_EQ(std::memcmp(cells_of<T>(loaded).data(), cells.data(), cells.size() * sizeof(T)),
                  0)
            << name << ", " << rows << " x " << cols << (is_sparse ? ", sparse" : "");
      }
    }
  }
};

TEST_F(Write, TheTextOfEachFormat) {
  EXPECT_EQ(text_of("m.csv", true), "0.1,0,1\n0,0,0\n-1e+21,0,2\n");
  EXPECT_EQ(text_of("m.tsv", false, {.header = {"x", "a,\"b\"", ""}}),
            "x\t\"a,\"\"b\"\"\"\t\"\"\n0.1\t0\t1\n0\t0\t0\n-1e+21\t0\t2\n");
  EXPECT_EQ(text_of("m.txt", false, {.format = Format::csv, .separator = ' '}),
            "0.1 0 1\n0 0 0\n-1e+21 0 2\n");
  EXPECT_EQ(text_of("m.mtx", true),
            "%%MatrixMarket matrix coordinate real general\n3 3 4\n"
            "1 1 0.1\n1 3 1\n3 1 -1e+21\n3 3 2\n");
  EXPECT_EQ(text_of("m.mtx", false),
            "%%MatrixMarket matrix array real general\n3 3\n0.1\n0\n-1e+21\n0\n0\n0\n1\n0\n2\n");
  EXPECT_EQ(text_of("m.svm", false), "1 1:0.1\n0\n2 1:-1e+21 2:0\n");
  const std::string npy = text_of("m.npy", true);
  EXPECT_EQ(npy.size(), 128U + 9 * 8);
  EXPECT_EQ(npy.find("{'descr': '<f8', 'fortran_order': False, 'shape': (3, 3), }"), 10U);
}

TEST_F(Write, AnyHeaderReadsBackWithAllItsNames) {
  const std::vector<std::string> names{"a",     "2019", "0",    "-1", "1,5", "NA",
                                       "True",  "5%",   "1st",  "",   "# n", "=1+1",
                                       "'=1+1", "@x",   " b c", "\"", "x\ny"};
  for (const std::vector<double>& cells : {std::vector{1.5, 2.0}, std::vector<double>{}}) {
    for (const std::string& first : names) {
      using Pair = std::pair<std::string, std::string>;
      for (const auto& [left, right] : {Pair{first, "=1+1"}, {"z", first}, {first, "7"}}) {
        if (left == right) continue;
        write(path(), cells, 2, false, {.header = {left, right}});
        SCOPED_TRACE(contents_of(path()));
        const Loaded whole = load(path(), {}, type_of<double>);
        EXPECT_EQ(whole.cols, 2);
        EXPECT_EQ(cells_of(whole), cells);
        EXPECT_EQ(cells_of(load(path(), {.columns = {right, left}}, type_of<double>)),
                  std::vector(cells.rbegin(), cells.rend()));
      }
      write(path(), cells, 1, false, {.header = {first}});
      EXPECT_EQ(cells_of(load(path(), {}, type_of<double>)), cells) << contents_of(path());
    }
  }
}

TEST_F(Write, TheNameOfASingleColumnReadsBack) {
  const std::vector<double> cells{1, 2.5};
  for (const char separator : {',', '\t', ';', ' '}) {
    for (const std::string name : {"1,5", "1.5", "0", "a,b", "1;5", "1 5", " a", "NA", ""}) {
      write(path(), cells, 1, false, {.separator = separator, .header = {name}});
      SCOPED_TRACE(contents_of(path()));
      EXPECT_EQ(cells_of(load(path(), {}, type_of<double>)), cells);
      EXPECT_EQ(cells_of(load(path(), {.columns = {name}}, type_of<double>)), cells);
    }
  }
}

TEST_F(Write, NoNameIsAFormulaAndNumbersAreQuoted) {
  const auto header_of = [&](const std::vector<std::string>& names) {
    const std::string text = text_of("m.csv", false, {.header = names});
    return text.substr(0, text.find('\n'));
  };
  EXPECT_EQ(header_of({"=A1", "+x", "-2+3"}), "'=A1,'+x,'-2+3");
  EXPECT_EQ(header_of({"@x", "\t=1", "a=b"}), "'@x,\"'\t=1\",a=b");
  EXPECT_EQ(header_of({"id", "2019", "-1"}), R"("id","2019","-1")");
}

TEST_F(Write, AFirstRowThatLooksLikeAHeaderReadsBack) {
  for (const std::vector<double>& cells :
       {std::vector<double>{0, 1, 2.5, 3.5}, std::vector<double>{2019, 2020, 1, 2}}) {
    for (const Index band_rows : {1, 2}) {
      write(path(), cells, 2, false, {}, band_rows);
      EXPECT_EQ(cells_of(load(path(), {}, type_of<double>)), cells);
    }
  }
  write<double>(path(), {0, 1, 2, 3}, 2);
  EXPECT_EQ(contents_of(path()), "0,1\n2,3\n");
}

TEST_F(Write, AColumnFromZeroReadsBack) {
  for (const double second : {0.0, 0.1, 2.0, 1e21, 1e-7}) {
    for (const double third : {0.2, -7.5, 3.0}) {
      for (const Index band_rows : {1, 3}) {
        const std::vector<double> cells{0, second, third};
        write(path(), cells, 1, false, {}, band_rows);
        EXPECT_EQ(cells_of(load(path(), {}, type_of<double>)), cells) << contents_of(path());
      }
    }
  }
}

TEST_F(Write, RandomMatricesReadBackBitForBit) {
  std::mt19937_64 random(11);
  for (const auto& [rows, cols] : {std::pair{1, 1}, {1, 40}, {37, 1}, {5, 2}, {301, 113}}) {
    expect_round_trips<float>(rows, cols, random);
    expect_round_trips<double>(rows, cols, random);
    expect_round_trips<Index>(rows, cols, random);
  }
}

TEST_F(Write, ArraysLargerThanASliceAreTransposed) {
  const fs::path file = folder().path() / "m.mtx";
  std::vector<Index> cells(2'200'000);
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = static_cast<Index>(i % 997);
  for (const Index cols : {2, 1000}) {
    write(file, cells, cols, false, {}, std::ssize(cells));
    EXPECT_TRUE(cells_of<Index>(load(file, {}, type_of<Index>)) == cells) << cols;
  }
}

TEST_F(Write, AMatrixWithoutRowsKeepsItsWidth) {
  for (const char* const name : {"m.npy", "m.mtx"}) {
    write<float>(folder().path() / name, {}, 3);
    EXPECT_EQ(load(folder().path() / name, {}, type_of<float>).cols, 3);
  }
  write<float>(path(), {}, 2, false, {.header = {"a", "b"}});
  EXPECT_EQ(contents_of(path()), "a,b\n");
  EXPECT_THROW(write<float>(path(), {}, 2), ArgumentError);
}

TEST_F(Write, AnUnfinishedWriteLeavesTheOldFileAlone) {
  save("old");
  {
    const auto sink = files::open_sink(path(), {}, type_of<Index>, 2, 1, std::nullopt);
    const Index cell = 5;
    sink->write_dense(1, reinterpret_cast<const std::byte*>(&cell));
    EXPECT_THROW(sink->commit(), std::logic_error);
  }
  EXPECT_EQ(contents_of(path()), "old");
  EXPECT_EQ(folder().files(), std::vector{path()});
}

TEST_F(Write, AFailedWriteLeavesTheOldFileAlone) {
  save("old");
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{100, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tight), 0);
  const std::string message =
      failure_of<FileError>([&] { write(path(), std::vector<Index>(1000), 10); });
  setrlimit(RLIMIT_FSIZE, &usual);

  expect_message(message, "cannot be written", "too large");
  EXPECT_EQ(contents_of(path()), "old");
  EXPECT_EQ(folder().files(), std::vector{path()});
}

TEST_F(Write, LinksAndPermissionsSurvive) {
  save("old");
  const auto permissions = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(path(), permissions);
  const fs::path link = folder().path() / "link.csv";
  fs::create_symlink(path().filename(), link);
  write<Index>(link, {7}, 1);
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(contents_of(path()), "7\n");
  EXPECT_EQ(fs::status(path()).permissions(), permissions);
}

TEST_F(Write, APathThatOnlyLeadsToAFileLeavesItAlone) {
  save("old");
  const std::unique_ptr<FILE, int (*)(FILE*)> open(std::fopen(path().c_str(), "a"), std::fclose);
  for (const std::string& name :
       {"/dev/fd/" + std::to_string(fileno(open.get())), path().string() + '\0' + "tail"}) {
    EXPECT_THROW(write<Index>(name, {1}, 1, false, {.format = Format::csv}), FileError);
  }
  EXPECT_EQ(contents_of(path()), "old");
}

TEST_F(Write, BadTargetsAndOptionsAreRefused) {
  fs::create_directory(folder().path() / "folder.csv");
  for (const char* const name : {"m.txt", "m.csv.gz", "m.npz", "absent/m.csv", "folder.csv"}) {
    EXPECT_THROW(write<Index>(folder().path() / name, {1}, 1), FileError) << name;
  }
  EXPECT_THROW(write<Index>(path(), {1}, 1, false, {.separator = '1'}), ArgumentError);
  EXPECT_THROW(write<Index>(path(), {1}, 1, false, {.header = {"a", "b"}}), ArgumentError);
  EXPECT_THROW(write<Index>(path(), {1}, 1, false, {.format = Format::npy, .header = {"a"}}),
               ArgumentError);
  EXPECT_TRUE(folder().files().empty());
}

}  // namespace
}  // namespace spillway::test
