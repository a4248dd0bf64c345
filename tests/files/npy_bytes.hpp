// The bytes of .npy files.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

namespace spillway::test {

template <class T>
std::string bytes_of(const std::vector<T>& cells) {
  return {reinterpret_cast<const char*>(cells.data()), cells.size() * sizeof(T)};
}

inline std::string with_header(const std::string& header, char version = 1) {
  return std::string("\x93NUMPY") + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header;
}

inline std::string array(std::string_view type, std::string_view shape, const std::string& cells,
                         bool is_fortran_order = false) {
  return with_header(fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }} \n", type,
                                 is_fortran_order ? "True" : "False", shape)) +
         cells;
}

}  // namespace spillway::test
