// Arrays, and matrices of every type, in files.
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>

#include "tests/files/file_fixture.hpp"
#include "tests/files/npy_bytes.hpp"
#include "tests/nd/exchange/samples.hpp"

namespace spillway::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class ArrayFiles : public ConfiguredTest {
 protected:
  [[nodiscard]] std::filesystem::path at(std::string_view name) const {
    return folder_.path() / name;
  }
  std::filesystem::path file(const std::string& extension, std::string_view bytes) {
    return folder_.save(std::to_string(++files_) + extension, bytes);
  }

  template <Element T>
  std::vector<T> cells(const std::string& extension, std::string_view bytes) {
    return rt().read<T>(file(extension, bytes)).to_vector();
  }
  /// Other ranks than the one that found it get a `RemoteError`.
  std::string refusal(DType type, const std::string& extension, std::string_view bytes) {
    const auto read = [&] { return read_array(rt(), file(extension, bytes), {}, type); };
    return job_size() == 1 ? failure_of<FileError>(read) : failure_of<Error>(read);
  }

 private:
  SharedFolder folder_;
  int files_ = 0;
};
INSTANTIATE_TEST_SUITE_P(Api, ArrayFiles, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(ArrayFiles, EveryTypeAndRankGoesThroughAnArchive) {
  std::vector<NamedArray> arrays;
  std::vector<std::string> names;
  for (const Array& array : sample_arrays(rt())) {
    names.push_back("\u00E9t\u00E9 " + std::to_string(names.size()));
    arrays.push_back({names.back(), array});
  }
  write_npz(at("all.npz"), arrays);
  EXPECT_EQ(npz_names(at("all.npz")), names);
  for (const auto& [name, array] : arrays) {
    EXPECT_TRUE(is_same_array(read_array(rt(), at("all.npz"), {.array = name}), array));
  }
}

TEST_P(ArrayFiles, ANpyFileHasNumPysBytes) {
  const auto header_of = [&](const Array& array) {
    write(at("a.npy"), array);
    const std::string bytes = contents_of(at("a.npy"));
    EXPECT_EQ(bytes.substr(128), cell_bytes_of(array));
    EXPECT_TRUE(is_same_array(read_array(rt(), at("a.npy")), array));
    return bytes.substr(10, bytes.find('}') - 10);
  };
  EXPECT_EQ(header_of(sample_array(rt(), {}, DType::boolean)),
            "{'descr': '|b1', 'fortran_order': False, 'shape': (), ");
  EXPECT_EQ(header_of(sample_array(rt(), {5}, DType::bfloat16)),
            "{'descr': 'bfloat16', 'fortran_order': False, 'shape': (5,), ");
  EXPECT_EQ(header_of(sample_views(rt(), DType::uint32)[0]),
            "{'descr': '<u4', 'fortran_order': False, 'shape': (18, 12, 20), ");
}

TEST_P(ArrayFiles, FortranOrderAndSwappedBytesInAnyRank) {
  for (const Shape& shape : {Shape{6, 1, 70}, {5, 7, 3, 40}, {1, 9, 1}, {4, 3, 1}}) {
    const Array wanted = sample_array(rt(), shape, DType::int16);
    std::vector<int> reversed;
    for (int axis = wanted.ndim(); axis-- > 0;) reversed.push_back(axis);
    std::string bytes = cell_bytes_of(permute_dims(wanted, reversed));
    for (std::size_t i = 0; i < bytes.size(); i += 2) std::swap(bytes[i], bytes[i + 1]);
    std::string extents;
    for (const Index extent : shape) extents += std::to_string(extent) + ",";
    const auto path = file(".npy", array(">i2", extents, bytes, true));
    EXPECT_TRUE(is_same_array(read_array(rt(), path), wanted));
    EXPECT_TRUE(is_same_array(read_array(rt(), path, {}, DType::int32), wanted.cast(DType::int32)));
  }
}

TEST_P(ArrayFiles, AnyTypeIsReadAsAnyOtherThatHoldsItsCells) {
  const Array flags = mod(arange(rt(), 600), 3) == 1;
  for (const DType from : every_dtype) {
    write(at("a.npy"), flags.cast(from));
    for (const DType to : every_dtype) {
      EXPECT_TRUE(is_same_array(read_array(rt(), at("a.npy"), {}, to), flags.cast(to)));
    }
  }
  EXPECT_EQ(cell_bytes_of(read_array(rt(), file(".npy", array("|b1", "2,", "\0\7"s)))), "\0\1"s);
}

TEST_P(ArrayFiles, ACellThatDoesNotFitIsLocatedAlongEveryAxis) {
  std::vector<std::int32_t> stored(1200);
  stored[1001] = 70000;
  const std::string bytes = bytes_of(stored);
  EXPECT_THAT(refusal(DType::uint16, ".npy", array("<i4", "2, 3, 200", bytes)),
              HasSubstr("cell [1, 2, 1]: 70000 is out of range for uint16"));
  EXPECT_THAT(refusal(DType::float16, ".npy", array("<i4", "2, 3, 200", bytes, true)),
              HasSubstr("cell [1, 2, 166]: 70000 is out of range for float16"));
  const auto one = [](double value) { return array("<f8", "", bytes_of<double>({value})); };
  for (const auto& [type, value] : {std::pair{DType::uint64, 0x1p64},
                                    {DType::uint64, -1},
                                    {DType::int8, 128},
                                    {DType::int8, -129},
                                    {DType::boolean, 2},
                                    {DType::bfloat16, 3.4e38}}) {
    EXPECT_THAT(refusal(type, ".npy", one(value)), HasSubstr("out of range")) << value;
  }
  EXPECT_THAT(refusal(DType::uint8, ".npy", one(0.5)), HasSubstr("not an integer"));
}

TEST_P(ArrayFiles, CellsWithNoTypeAreBfloat16OnlyIfTheCallerSaysSo) {
  const auto path = file(".npy", array("<V2", "1,", "\xC0\x3F"));
  EXPECT_EQ(read_array(rt(), path, {}, DType::bfloat16).item<float>(), 1.5F);
  EXPECT_THAT(failure_of<FileError>([&] { return read_array(rt(), path); }), HasSubstr("bfloat16"));
  EXPECT_THROW((void)rt().read<float16>(path), FileError);
}

TEST_P(ArrayFiles, TextHoldsTheWholeRangeOfEveryType) {
  for (const DType type : every_dtype) {
    const DTypeInfo info = info_of(type);
    const Array edges =
        stack({full(rt(), {5}, info.lowest, type), full(rt(), {5}, info.highest, type)});
    const Array wanted = concat({sample_array(rt(), {30, 5}, type), edges});
    for (const char* const name : {"m.csv", "m.mtx", "m.svm"}) {
      SCOPED_TRACE(name);
      write(at(name), wanted);
      const Array back = read_array(rt(), at(name), {}, type);
      EXPECT_EQ(back.dtype(), type);
      EXPECT_TRUE(all_of(back == wanted).item<bool>()) << info.name;
    }
  }
}

TEST_P(ArrayFiles, TextHasTwoAxesAndTheTypeThatItStates) {
  write(at("v.csv"), arange(rt(), 5, 8, 1, DType::uint8));
  EXPECT_EQ(contents_of(at("v.csv")), "5\n6\n7\n");
  EXPECT_TRUE(
      is_same_array(read_array(rt(), at("v.csv")), reshape(arange(rt(), 5.0, 8.0), {3, 1})));
  for (const DType type : {DType::int64, DType::uint64, DType::float64}) {
    const Array wanted = sample_array(rt(), {3, 4}, type);
    write(at("m.mtx"), wanted);
    EXPECT_TRUE(is_same_array(read_array(rt(), at("m.mtx")), wanted));
  }
  write(at("v.csv"), full(rt(), {}, true));
  EXPECT_EQ(contents_of(at("v.csv")), "1\n");
  EXPECT_THROW(write(at("v.csv"), zeros(rt(), {1, 2, 3})), ShapeError);
}

TEST_P(ArrayFiles, NumbersInTextAreExactOrRefused) {
  EXPECT_THAT(cells<std::uint64_t>(".csv", "18446744073709551615,1.8e19,-0,+7\n"),
              ElementsAre(~std::uint64_t{0}, 18'000'000'000'000'000'000U, 0, 7));
  EXPECT_THAT(cells<bool>(".csv", "True,0,1.0,FALSE\n"), ElementsAre(true, false, true, false));
  EXPECT_TRUE(std::isnan(+cells<float16>(".csv", "a,b\n1,NA\n")[1]));
  for (const auto& [type, cell] : {std::pair{DType::uint8, "256"},
                                   {DType::uint8, "-1"},
                                   {DType::int16, "4e4"},
                                   {DType::boolean, "2"},
                                   {DType::uint64, "18446744073709551616"},
                                   {DType::uint64, "-1"},
                                   {DType::float16, "65520"},
                                   {DType::bfloat16, "1e39"}}) {
    EXPECT_THAT(refusal(type, ".csv", "a,b\n1,1\n0,"s + cell + "\n"),
                AllOf(HasSubstr("line 3"), HasSubstr("column 2"), HasSubstr("out of range")));
    EXPECT_THAT(refusal(type, ".svm", "1 1:1\n0 2:"s + cell + "\n"),
                AllOf(HasSubstr("line 2"), HasSubstr("out of range")));
  }
  EXPECT_THAT(refusal(DType::int8, ".csv", "a,b\n1,\n2,3\n"), HasSubstr("which int8 cannot hold"));
}

TEST_P(ArrayFiles, SparseFilesGiveDenseNarrowMatricesWhoseSumsFit) {
  const auto twice = [](const std::string& value) {
    return "%%MatrixMarket matrix coordinate real general\n2 3 2\n2 3 " + value + "\n2 3 " + value +
           "\n";
  };
  EXPECT_FALSE(rt().read<std::int8_t>(file(".mtx", twice("1"))).is_sparse());
  EXPECT_THAT(cells<std::int8_t>(".mtx", twice("-64")), ElementsAre(0, 0, 0, 0, 0, -128));
  EXPECT_TRUE(cells<bool>(".mtx", twice("1"))[5]);
  EXPECT_TRUE(std::isinf(+cells<float16>(".mtx", twice("inf"))[5]));
  EXPECT_THAT(refusal(DType::int8, ".mtx", twice("64")),
              AllOf(HasSubstr("cell [1, 2]"), HasSubstr("128")));
  EXPECT_THAT(refusal(DType::float16, ".mtx", twice("-40000")), HasSubstr("cell [1, 2]"));
  const std::string skew =
      "%%MatrixMarket matrix coordinate integer skew-symmetric\n2 2 1\n2 1 5\n";
  EXPECT_THAT(cells<std::int16_t>(".mtx", skew), ElementsAre(0, -5, 5, 0));
  EXPECT_THAT(refusal(DType::uint16, ".mtx", skew), HasSubstr("the value's negative"));
}

TEST_P(ArrayFiles, ATableHasNoMoreLabelsThanItsTypeCanNumber) {
  std::string text = "name,size\n";
  for (int i = 0; i < 256; ++i) text += "n" + std::to_string(1000 + i) + ",7\n";
  const auto table = rt().read_table<std::uint8_t>(file(".csv", text));
  EXPECT_EQ(table.cells.at(255, 0), 255);
  write(at("t.csv"), table);
  EXPECT_EQ(rt().read_table<bfloat16>(at("t.csv")).labels, table.labels);
  EXPECT_THAT(failure_of<FileError>([&] { return rt().read_table<std::int8_t>(at("t.csv")); }),
              AllOf(HasSubstr("name"), HasSubstr("128")));
}

TEST_P(ArrayFiles, BadArchivesAndShapesAreRefused) {
  const Array a = zeros(rt(), {2});
  write(at("a.npz"), a.cast(DType::int8)[new_axis].to_matrix<std::int8_t>());
  for (const std::string& name : {""s, "x"s, "\xFF"s, "a\0"s, std::string(65532, 'n')}) {
    EXPECT_THROW(write_npz(at("a.npz"), {{"x", a}, {name, a}}), ArgumentError);
  }
  EXPECT_THROW(write_npz(at("a.npz"), {}), ArgumentError);
  EXPECT_THROW(write_npz(at("a.npz"), {{"x", Array()}}), ArgumentError);
  EXPECT_THAT(npz_names(at("a.npz")), ElementsAre("arr_0"));
  EXPECT_THROW((void)npz_names(file(".npz", array("|u1", "", "x"))), FileError);
  EXPECT_THAT(refusal(DType::uint8, ".npy", array("|u1", "1,1,1,1,1,1,1,1,1", "x")),
              HasSubstr("9 dimensions"));
  EXPECT_THAT(refusal(DType::uint8, ".npy", array("|u1", "0, 2000000000, 2000000000", "")),
              HasSubstr("2^59"));
}

}  // namespace
}  // namespace spillway::test
