#include "json_file.hpp"

#include <fstream>
#include <stdexcept>

namespace bench {

void save_json(const Json& json, const std::string& path) {
  if (path.empty()) return;
  std::ofstream file{path};
  file << json.dump(2) << '\n';
  file.close();
  if (!file) throw std::runtime_error{"cannot write " + path};
}

}  // namespace bench
