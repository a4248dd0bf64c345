#include "runtime/io/files/recognise.hpp"

#include <array>
#include <string>
#include <string_view>

#include "runtime/io/files/formats.hpp"
#include "runtime/io/files/numbers.hpp"

namespace spillway::files {
namespace {

struct Foreign {
  std::string_view prefix;
  std::string_view refusal;
};

constexpr std::array foreign_formats{
    Foreign{"\x28\xB5\x2F\xFD", "is compressed with zstd; decompress it first"},
    Foreign{"\xFD\x37zXZ", "is compressed with xz; decompress it first"},
    Foreign{"BZh91AY&SY", "is compressed with bzip2; decompress it first"},
    Foreign{"\xD0\xCF\x11\xE0", "is an Office document; export it as CSV"},
    Foreign{{"ARROW1\0\0", 8},
            "is an Arrow or Feather file, which is not read; convert it to .npy or CSV"},
    Foreign{"\x89SpillwayCkpt", "is a checkpoint; open it with Checkpoint"},
};

// A table may start with the name "PAR1", but no control character follows that.
bool is_parquet(std::string_view head) {
  const bool has_magic = head.starts_with("PAR1") || head.starts_with("PARE");
  return has_magic && (head.substr(4).starts_with('\x15') || head.find('\0') != head.npos);
}

// A block of the user's may come first, as in MATLAB's files. Its size is a power of two.
bool is_hdf5(std::string_view head) {
  for (std::size_t at = 0; at < head.size(); at = at == 0 ? 512 : 2 * at) {
    if (head.substr(at).starts_with("\x89HDF\r\n\x1A\n")) return true;
  }
  return false;
}

// A label and then "index:". libsvm's own data sets have no extension.
bool looks_like_libsvm(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const std::size_t gap = line.find_first_of(" \t");
    if (line.starts_with('#') || gap == std::string_view::npos) continue;
    const std::size_t colon = line.find_first_not_of(" \tqid0123456789", gap);
    return classify(line.substr(0, gap), '.') == Parsed::number && colon < line.size() &&
           line[colon] == ':';
  }
  return false;
}

}  // namespace

Format recognise(const File& file, std::optional<Format> stated) {
  const std::string head = file.head(8192);
  const bool may_be_numpy = !stated || stated == Format::npy || stated == Format::npz;
  if (may_be_numpy && head.starts_with(npy_magic)) return Format::npy;
  if (head.starts_with("PK\x03\x04") || head.starts_with("PK\x05\x06")) {
    if (may_be_numpy) return Format::npz;
    file.fail("is a zip archive, an .npz or a workbook; name it .npz, unpack it or export CSV");
  }
  for (const auto& [prefix, refusal] : foreign_formats) {
    if (head.starts_with(prefix)) file.fail(refusal);
  }
  if (is_parquet(head))
    file.fail("is a Parquet file, which is not read; convert it to .npy or CSV");
  if (is_hdf5(head)) file.fail("is an HDF5 file, which is not read; convert it to .npy or CSV");
  if (stated == Format::npz) file.fail("does not start as a NumPy .npz file does");
  if (stated) return *stated;

  std::string_view text = head;
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (to_lower(text.substr(0, 15)).find("%matrixmarket") != text.npos) return Format::matrix_market;
  return looks_like_libsvm(text) ? Format::libsvm : Format::csv;
}

}  // namespace spillway::files
