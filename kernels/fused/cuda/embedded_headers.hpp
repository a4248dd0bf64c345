#pragma once

#include <span>

namespace spillway::kernels::cuda {

struct EmbeddedHeader {
  const char* name;
  const char* text;
};

/// The headers that generated kernels include. The build copies them into the library.
std::span<const EmbeddedHeader> embedded_headers();

}  // namespace spillway::kernels::cuda
