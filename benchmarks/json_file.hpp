#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace bench {

using Json = nlohmann::ordered_json;

/// Does nothing if the path is empty.
/// @throws std::runtime_error if the file cannot be written.
void save_json(const Json& json, const std::string& path);

}  // namespace bench
