#include <gtest/gtest.h>
#include <zip.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <numeric>
#include <spillway/errors.hpp>
#include <spillway/runtime.hpp>
#include <string>
#include <vector>

#include "tests/files/file_fixture.hpp"
#include "tests/files/npy_bytes.hpp"

namespace spillway::test {
namespace {

class Npz : public FileFixture {
 protected:
  using Arrays = std::map<std::string, std::string>;

  Npz() : FileFixture("arrays.npz") {}

  [[nodiscard]] std::string zipped(const Arrays& arrays, int method = ZIP_CM_DEFLATE,
                                   const std::string& extension = ".npy") const {
    zip_t* const archive = zip_open(path().c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    for (const auto& [name, bytes] : arrays) {
      zip_source_t* const source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
      const zip_int64_t index = zip_file_add(archive, (name + extension).c_str(), source, 0);
      EXPECT_EQ(zip_set_file_compression(archive, index, method, 1), 0);
    }
    EXPECT_EQ(zip_close(archive), 0);
    return contents_of(path());
  }

  static std::string ints(const std::vector<std::int32_t>& cells) {
    return array("<i4", std::to_string(cells.size()) + ',', bytes_of(cells));
  }

  static Arrays sparse(const std::string& form, const std::vector<std::int32_t>& shape,
                       Arrays arrays) {
    arrays.insert({{"format", array("|S3", "", form)},
                   {"shape", ints(shape)},
                   {"_is_array", array("|b1", "", "\1")}});
    return arrays;
  }

  /// [[0, 1, 2], [0, 0, 0], [3, 0, 4]], with some arrays replaced.
  static Arrays csr(Arrays changes = {}) {
    changes.insert({{"data", ints({1, 2, 3, 4})},
                    {"indices", ints({1, 2, 0, 2})},
                    {"indptr", ints({0, 2, 2, 4})}});
    return sparse("csr", {3, 3}, changes);
  }

  /// Sets the size that the directory states for the last array.
  static std::string claiming(std::string archive, std::uint32_t size_bytes) {
    std::memcpy(&archive[archive.rfind("PK\1\2") + 24], &size_bytes, sizeof size_bytes);
    return archive;
  }
};

TEST_F(Npz, TheOnlyArrayOrTheNamedOne) {
  const std::string x = array("<f8", "2, 2", bytes_of<double>({1, 2.5, 3, 4}), true);
  for (const int method : {ZIP_CM_STORE, ZIP_CM_DEFLATE}) {
    EXPECT_EQ(outcome(zipped({{"arr_0", x}}, method)), "2x2: 1 3 2.5 4");
    const std::string both = zipped({{"x", x}, {"y", ints({7, 8})}}, method);
    EXPECT_EQ(outcome(both, {.array = "y"}), "2x1: 7 8");
    expect_refusal(both, "holds 2 arrays", R"(ReadOptions::array to one of "x", "y")");
    expect_refusal(both, R"(has 0 arrays named "z")", R"("x", "y")", {.array = "z"});
  }
  expect_refusal(x, "is not an .npz", "ReadOptions::array", {.array = "x"});
}

TEST_F(Npz, EveryFormOfScipy) {
  const std::string wanted = "3x3: 0 1 2 0 0 0 3 0 4";
  EXPECT_EQ(outcome(zipped(csr())), wanted);
  EXPECT_FALSE(load(path(), {}, type_of<float>).prefers_dense);
  EXPECT_EQ(outcome(zipped(csr()), {.array = "indptr"}), "4x1: 0 2 2 4");
  EXPECT_EQ(outcome<float>(zipped(sparse("csc", {3, 3},
                                         {{"data", ints({3, 1, 4, 2, 99})},
                                          {"indices", ints({2, 0, 2, 0, 99})},
                                          {"indptr", ints({0, 1, 2, 4})}}))),
            wanted);
  EXPECT_EQ(outcome<Index>(zipped(sparse("coo", {3, 3},
                                         {{"data", ints({3, 1, 2, 3, 1})},
                                          {"row", ints({2, 0, 0, 2, 2})},
                                          {"col", ints({2, 1, 2, 0, 2})}}))),
            wanted);
  for (const std::string& data :
       {array("|u1", "2, 3", "\1\2\3\4\5\6"), array("|u1", "2, 3", "\1\4\2\5\3\6", true)}) {
    EXPECT_EQ(outcome(zipped(sparse("dia", {2, 3}, {{"data", data}, {"offsets", ints({1, -1})}}))),
              "2x3: 0 2 0 4 0 3");
  }
  EXPECT_EQ(outcome(zipped(sparse("bsr", {4, 4},
                                  {{"data", array("|u1", "2, 2, 2", "\1\2\3\4\5\6\7\10")},
                                   {"indices", ints({1, 0})},
                                   {"indptr", ints({0, 1, 2})}}))),
            "4x4: 0 0 1 2 0 0 3 4 5 6 0 0 7 8 0 0");
  EXPECT_EQ(outcome(zipped(
                csr({{"data", ints({})}, {"indices", ints({})}, {"indptr", ints({0, 0, 0, 0})}}))),
            "3x3: 0 0 0 0 0 0 0 0 0");
}

TEST_F(Npz, DuplicatesOfTrueAreOne) {
  save(zipped(sparse("coo", {1, 3},
                     {{"data", array("|b1", "5,", bytes_of<char>({1, 1, 0, 1, 0}))},
                      {"row", ints({0, 0, 0, 0, 0})},
                      {"col", ints({1, 1, 2, 2, 0})}})));
  Runtime runtime({.devices = "cpu"});
  const auto reals = runtime.read<double>(path());
  EXPECT_TRUE(reals.is_sparse());
  EXPECT_EQ(reals.to_vector(), (std::vector<double>{0, 1, 1}));
  EXPECT_EQ(runtime.read<Index>(path()).to_vector(), (std::vector<Index>{0, 1, 1}));
}

TEST_F(Npz, MoreRowsAndEntriesThanABatch) {
  constexpr std::int32_t count = 1'100'000;
  std::vector<std::int32_t> starts(count + 1);
  std::iota(starts.begin(), starts.end(), 0);
  const std::vector<std::int32_t> values(starts.begin() + 1, starts.end());
  save(zipped(sparse("csr", {count, 1},
                     {{"data", ints(values)},
                      {"indptr", ints(starts)},
                      {"indices", array("|u1", "1100000,", std::string(count, '\0'))}}),
              ZIP_CM_STORE));
  const Loaded loaded = load(path(), {}, type_of<Index>);
  EXPECT_TRUE(cells_of<Index>(loaded) == std::vector<Index>(values.begin(), values.end()));
  EXPECT_TRUE(load(path(), {}, type_of<Index>, {2}) == loaded);
}

TEST_F(Npz, SparseArraysThatDisagreeAreRefused) {
  const auto expect = [&](const std::string& name, const std::string& bytes, const char* reason) {
    expect_refusal<Index>(zipped(csr({{name, bytes}})), "", reason);
  };
  expect("indices", ints({1, 2, 0, 3}),
         R"(array "indices": cell [3] is 3; it must be from 0 to 2)");
  expect("indices", ints({1, 2, -1, 2}), "cell [2] is -1");
  expect("indices", ints({1, 2, 0}), "has 3 cells where the matrix needs 4");
  expect("indptr", ints({0, 3, 2, 4}), "cell [2] is less");
  expect("indptr", ints({0, 2, 2, 5}), "cell [3] is 5");
  expect("indptr", ints({1, 2, 2, 4}), "does not start with 0");
  expect("indptr", ints({0, 4}), "needs 4");
  expect("data", array("<f4", "4,", bytes_of<float>({1, 2, 3, 4.5})), "4.5 is not an integer");
  expect("data", array("<c8", "0,", ""), "complex");
  expect("shape", ints({3}), "1 dimensions");
  expect("shape", array("<i8", "2,", bytes_of<Index>({3, Index{1} << 40U})), "to 2147483647");
  expect("format", array("|S3", "", "lil"), "unknown form \"lil\"");
}

TEST_F(Npz, TheRefusalsOfNpyNameTheArray) {
  expect_refusal(zipped({{"x", array("|O", "1,", "x")}}), R"(array "x")", "Python objects");
  expect_refusal(zipped({{"x", array("|u1", "1, 1, 1", "x")}}), R"(array "x")", "3 dimensions");
  expect_refusal(zipped({{"x", array("<f8", "99999999999, 9", "")}}), R"(array "x")",
                 "is truncated");
  expect_refusal(zipped({{"xl/workbook", "<x/>"}}, ZIP_CM_STORE, ".xml"), "", "workbook");
  expect_refusal("1,2\n", "", "NumPy");
}

TEST_F(Npz, DamageIsAnErrorOrHarmless) {
  for (const int method : {ZIP_CM_STORE, ZIP_CM_DEFLATE}) {
    const std::string whole = zipped({{"x", ints({7, 8, 9})}}, method);
    expect_refusal(whole.substr(0, whole.size() - 5), "is truncated", "zip");
    save(whole);
    int refusals = 0;
    for (std::size_t i = 0; i < whole.size(); ++i) {
      const auto at = static_cast<std::int64_t>(i);
      damage(path(), at);
      try {
        EXPECT_EQ(cells_of(load(path(), {}, type_of<double>)), (std::vector{7.0, 8.0, 9.0})) << i;
      } catch (const FileError&) {
        ++refusals;
      }
      damage(path(), at);
    }
    EXPECT_GT(refusals, 70);
  }
}

TEST_F(Npz, NothingIsUnpackedBeyondWhatTheHeaderNeeds) {
  const std::string x = ints({7});
  const std::string padded = zipped({{"x", x + std::string(3'000'000, '\0')}});
  expect_refusal(padded, R"(array "x": is damaged)", "3000000 bytes follow its cells");
  expect_refusal(claiming(padded, x.size()), R"(array "x": is damaged)", "");
  expect_refusal(claiming(padded, 4'000'000'000), R"(array "x": is damaged)", "cannot hold");
}

}  // namespace
}  // namespace spillway::test
