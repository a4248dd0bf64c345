#include "runtime/io/files/npy/archive.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <utility>

#include "device/sizes.hpp"

namespace spillway::files {
namespace {

zip_t* open_zip(const File& file) {
  // libzip closes the descriptor of an archive that it has opened, and of no other.
  const int descriptor = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) fail_system(file.name(), "cannot be opened");
  int code = 0;
  if (zip_t* const archive = zip_fdopen(descriptor, 0, &code)) return archive;
  close(descriptor);
  if (code == ZIP_ER_NOZIP) file.fail("is truncated or damaged: the zip archive has no directory");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> owner(&error, zip_error_fini);
  file.fail(fmt::format("is damaged: {}", zip_error_strerror(&error)));
}

}  // namespace

/// The bytes of one array's .npy file, in order. It never gives more than the directory promises.
class NpzArchive::Stream {
 public:
  Stream(const NpzArchive& archive, std::string_view array)
      : name_(fmt::format("{}: array {}", archive.file_.name(), excerpt(array))) {
    const auto count = std::ranges::count(archive.arrays_, array, &Array::name);
    if (count != 1)
      archive.fail_with_names(fmt::format("has {} arrays named {}", count, excerpt(array)));
    const std::uint64_t index = std::ranges::find(archive.arrays_, array, &Array::name)->index;
    zip_t* const zip = archive.zip_.get();
    zip_stat_t entry;
    if (zip_stat_index(zip, index, 0, &entry) != 0) fail_damaged(zip_strerror(zip));
    check_entry(entry, archive.file_.size());
    size_ = entry.size;
    stream_.reset(zip_fopen_index(zip, index, 0));
    if (!stream_) fail_damaged(zip_strerror(zip));
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Offset size() const { return size_; }

  /// The next bytes; fewer only at the end, where the checksum is checked.
  std::string_view read(std::size_t most_bytes) {
    piece_.resize(std::min<Offset>(most_bytes, size_ - done_));
    if (fill(piece_.data(), piece_.size()) != piece_.size()) {
      fail_damaged(fmt::format("it is shorter than its stated {} bytes", size_));
    }
    done_ += piece_.size();
    if (char more = 0; !piece_.empty() && done_ == size_ && fill(&more, 1) != 0) {
      fail_damaged(fmt::format("it is longer than its stated {} bytes", size_));
    }
    return piece_;
  }

  [[noreturn]] void fail_damaged(std::string_view reason) const {
    fail_file(name_, fmt::format("is damaged: {}", reason));
  }

 private:
  void check_entry(const zip_stat_t& entry, Offset archive_bytes) const {
    if (entry.encryption_method != ZIP_EM_NONE) fail_file(name_, "is encrypted; unpack it first");
    if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE) {
      fail_file(name_, "is neither stored nor deflated, as NumPy would have it; unpack it first");
    }
    // Deflate takes two bits for its longest run, of 258 bytes.
    const Offset most_growth = entry.comp_method == ZIP_CM_STORE ? 1 : 1032;
    if (entry.comp_size > archive_bytes || entry.size / most_growth > entry.comp_size) {
      fail_damaged(fmt::format("it claims {} bytes, which the archive cannot hold", entry.size));
    }
  }

  std::size_t fill(char* to, std::size_t size_bytes) {
    std::size_t done = 0;
    while (done < size_bytes) {
      const zip_int64_t count = zip_fread(stream_.get(), to + done, size_bytes - done);
      if (count < 0) fail_damaged(zip_file_strerror(stream_.get()));
      if (count == 0) break;
      done += static_cast<std::size_t>(count);
    }
    return done;
  }

  std::string name_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream_{nullptr, zip_fclose};
  Offset size_ = 0;
  Offset done_ = 0;
  std::string piece_;
};

NpzArchive::NpzArchive(File file, std::filesystem::path scratch_folder)
    : file_(std::move(file)),
      scratch_folder_(std::move(scratch_folder)),
      zip_(open_zip(file_), zip_discard) {
  constexpr std::string_view extension = ".npy";
  const auto count = static_cast<std::uint64_t>(zip_get_num_entries(zip_.get(), 0));
  for (std::uint64_t index = 0; index < count; ++index) {
    const char* const entry = zip_get_name(zip_.get(), index, 0);
    if (entry == nullptr) fail(fmt::format("is damaged: {}", zip_strerror(zip_.get())));
    if (const std::string_view name = entry; name.ends_with(extension)) {
      arrays_.push_back({std::string(name.substr(0, name.size() - extension.size())), index});
    }
  }
  if (arrays_.empty())
    fail("is a zip archive or a workbook, and holds no NumPy array; unpack it or export CSV");
}

bool NpzArchive::contains(std::string_view name) const {
  return std::ranges::find(arrays_, name, &Array::name) != arrays_.end();
}

UnpackedArray NpzArchive::unpack(std::string_view name, Dimensions dimensions) const {
  Stream stream(*this, name);
  File file = File::scratch(scratch_folder_, stream.name());
  file.append(stream.read(most_npy_start_bytes));
  NpyHeader header = read_npy_header(file, stream.size(), dimensions);
  const Offset end = header.body + static_cast<Offset>(header.cells()) * size_of(header.type.cells);
  if (end != stream.size()) {
    stream.fail_damaged(fmt::format("{} bytes follow its cells", stream.size() - end));
  }
  file.require_room(end - file.size());
  while (file.size() < end) file.append(stream.read(device::mib));
  return {std::move(file), std::move(header)};
}

std::string NpzArchive::read_word(std::string_view name) const {
  Stream stream(*this, name);
  const std::string_view bytes = stream.read(4 * device::kib);
  // A line break ends the header, and NumPy pads wide letters with zeros.
  std::string word(bytes.substr(bytes.rfind('\n') + 1));
  std::erase(word, '\0');
  return word;
}

void NpzArchive::fail_with_names(std::string_view message) const {
  fail(fmt::format("{}; set ReadOptions::array to one of {}", message, excerpts(names())));
}

std::vector<std::string> NpzArchive::names() const {
  std::vector<std::string> all;
  all.reserve(arrays_.size());
  for (const Array& array : arrays_) all.push_back(array.name);
  return all;
}

}  // namespace spillway::files
