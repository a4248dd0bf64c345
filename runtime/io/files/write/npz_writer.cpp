#include "runtime/io/files/write/npz_writer.hpp"

#include <zlib.h>

#include <stdexcept>

#include "runtime/io/files/npy/header.hpp"
#include "runtime/io/files/utf8.hpp"

namespace spillway::files {
namespace {

constexpr std::string_view member_extension = ".npy";
constexpr std::uint64_t zip64_version = 45;
/// In a field of 16 or 32 bits, it says that one of 64 has the number.
constexpr std::uint64_t see_zip64 = ~std::uint64_t{0};

/// The low bytes of each number, the lowest first.
template <std::size_t SizeBytes, class... Numbers>
std::string packed(Numbers... numbers) {
  std::string bytes;
  for (const std::uint64_t number : {static_cast<std::uint64_t>(numbers)...}) {
    for (std::size_t i = 0; i < SizeBytes; ++i) bytes += static_cast<char>(number >> (8 * i));
  }
  return bytes;
}

std::string zip64_field(const std::string& numbers) {
  return packed<2>(1, numbers.size()) + numbers;
}

}  // namespace

std::string NpzWriter::Member::fields(std::size_t extra_bytes) const {
  constexpr unsigned name_is_utf8 = 1U << 11U;
  constexpr unsigned stored = 0;
  // A fixed date, the first that there is, so that the same arrays give the same file.
  constexpr unsigned midnight = 0;
  constexpr unsigned first_of_1980 = 1U << 5U | 1U;
  return packed<2>(zip64_version, name_is_utf8, stored, midnight, first_of_1980) +
         packed<4>(checksum, see_zip64, see_zip64) + packed<2>(name.size(), extra_bytes);
}

std::string NpzWriter::Member::header() const {
  const std::string extra = zip64_field(packed<8>(size_bytes, size_bytes));
  return "PK\3\4" + fields(extra.size()) + name + extra;
}

std::string NpzWriter::Member::directory_entry() const {
  const std::string extra = zip64_field(packed<8>(size_bytes, size_bytes, start));
  // It has no comment, is on disk 0, and has no attributes of either kind.
  return "PK\1\2" + packed<2>(zip64_version) + fields(extra.size()) + packed<2>(0, 0, 0) +
         packed<4>(0, see_zip64) + name + extra;
}

bool NpzWriter::takes_name(std::string_view name) {
  constexpr std::size_t most_name_bytes = 0xFFFF;
  return !name.empty() && name.size() + member_extension.size() <= most_name_bytes &&
         is_utf8(name) && name.find('\0') == std::string_view::npos;
}

void NpzWriter::add(std::string_view name, ElementType type, std::span<const Index> shape) {
  const std::string start = format_npy_header(type, shape);
  members_.push_back({std::string(name).append(member_extension), output_.file().size(),
                      start.size() + cells_in(shape) * size_of(type)});
  output_.file().append(members_.back().header());
  append(std::as_bytes(std::span(start)));
}

void NpzWriter::append(std::span<const std::byte> bytes) {
  Member& member = members_.back();
  member.checksum = static_cast<std::uint32_t>(
      crc32_z(member.checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
  member.written_bytes += bytes.size();
  output_.file().append(bytes.data(), bytes.size());
}

void NpzWriter::commit() {
  File& file = output_.file();
  std::string directory;
  for (const Member& member : members_) {
    if (member.written_bytes != member.size_bytes) {
      throw std::logic_error{"the bands do not add up to the array being written"};
    }
    const std::string header = member.header();  // Now with its checksum.
    file.write(member.start, header.size(), header.data());
    directory += member.directory_entry();
  }
  const Offset start = file.size();
  const std::string totals = packed<2>(zip64_version, zip64_version) + packed<4>(0, 0) +
                             packed<8>(members_.size(), members_.size(), directory.size(), start);
  const std::string zip64_end = "PK\6\6" + packed<8>(totals.size()) + totals;
  const std::string locator =
      "PK\6\7" + packed<4>(0) + packed<8>(start + directory.size()) + packed<4>(1);
  const std::string end = "PK\5\6" + packed<2>(0, 0, see_zip64, see_zip64) +
                          packed<4>(see_zip64, see_zip64) + packed<2>(0);
  file.append(directory + zip64_end + locator + end);
  output_.commit();
}

}  // namespace spillway::files
