#pragma once

#include <string>
#include <string_view>

namespace bench {

/// Any text, as the content of an element or a quoted attribute of HTML or SVG.
[[nodiscard]] inline std::string escaped(std::string_view text) {
  std::string markup;
  for (const char letter : text) {
    switch (letter) {
      case '&': markup += "&amp;"; break;
      case '<': markup += "&lt;"; break;
      case '>': markup += "&gt;"; break;
      case '"': markup += "&quot;"; break;
      case '\'': markup += "&#39;"; break;
      default: markup += letter;
    }
  }
  return markup;
}

}  // namespace bench
