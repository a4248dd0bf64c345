#include "runtime/io/checkpoint/pieces.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "device/sizes.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::runtime::checkpoint {
namespace {

files::File open_plain_file(const std::filesystem::path& path) {
  const std::string name = path.string();
  // Opening a pipe would otherwise wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) files::fail_system(name, "cannot be opened");
  struct stat status{};
  const bool is_plain = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  files::File file(descriptor, name, status.st_size);
  if (!is_plain) file.fail("is not a plain file, so is not a checkpoint");
  return file;
}

}  // namespace

void write_chunks(const files::File& file, Contents& contents, const Piece& piece,
                  std::size_t offset, std::span<const std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size(); done += chunk_bytes) {
    const auto chunk = bytes.subspan(done, std::min(chunk_bytes, bytes.size() - done));
    contents.checksums[piece.first_chunk + (offset + done) / chunk_bytes] = checksum_of(chunk);
    file.write(contents.data_offset + piece.offset + offset + done, chunk.size(), chunk.data());
  }
}

Reader::Reader(const std::filesystem::path& path)
    : file_(open_plain_file(path)), contents_(decode(file_)) {}

void Reader::read(const SavedMatrix& matrix, const Piece& piece, std::size_t offset,
                  std::span<std::byte> to) const {
  std::vector<std::byte> spare;
  while (!to.empty()) {
    const std::size_t skipped = offset % chunk_bytes;
    const std::size_t length = std::min(chunk_bytes, piece.size_bytes - (offset - skipped));
    const std::size_t wanted = std::min(length - skipped, to.size());
    if (wanted < length) spare.resize(length);
    const std::span<std::byte> chunk = wanted < length ? std::span(spare) : to.first(length);
    const Offset start = contents_.data_offset + piece.offset + offset - skipped;
    file_.read(start, length, chunk.data());
    if (checksum_of(chunk) != contents_.checksums[piece.first_chunk + offset / chunk_bytes]) {
      fail(matrix, fmt::format("the {} bytes at offset {} fail their checksum", length, start));
    }
    if (wanted < length) std::memcpy(to.data(), chunk.data() + skipped, wanted);
    offset += wanted;
    to = to.subspan(wanted);
  }
}

void Reader::read_in_parallel(const SavedMatrix& matrix, const Piece& piece, std::size_t offset,
                              std::span<std::byte> to) const {
  files::run_tasks(device::ceil_div(to.size(), chunk_bytes), [&](std::size_t chunk) {
    const std::size_t done = chunk * chunk_bytes;
    read(matrix, piece, offset + done, to.subspan(done, std::min(chunk_bytes, to.size() - done)));
  });
}

void Reader::fail(const SavedMatrix& matrix, std::string_view reason) const {
  file_.fail(fmt::format("is damaged: in {}, {}", files::excerpt(matrix.name), reason));
}

}  // namespace spillway::runtime::checkpoint
