#include "tests/support/scratch_folder.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>

namespace spillway::test {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
  std::string name = fs::temp_directory_path() / "spillway-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), name);
  path_ = fs::canonical(name);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<fs::path> ScratchFolder::files() const {
  std::vector<fs::path> found;
  for (const auto& entry : fs::recursive_directory_iterator(path_)) {
    if (entry.is_regular_file()) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

fs::path ScratchFolder::open_file() const {
  for (const auto& descriptor : fs::directory_iterator("/proc/self/fd")) {
    std::error_code closed_meanwhile;
    if (fs::read_symlink(descriptor, closed_meanwhile).parent_path() == path_) return descriptor;
  }
  throw std::runtime_error("no file is open in " + path_.string());
}

void damage(const fs::path& file, std::int64_t offset) {
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = stream.seekg(offset).get();
  if (!stream.seekp(offset).put(static_cast<char>(~byte)).flush()) {
    throw std::runtime_error("cannot change " + file.string());
  }
}

}  // namespace spillway::test
