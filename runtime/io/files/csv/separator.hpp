#pragma once

#include <optional>
#include <string_view>

namespace spillway::files {

/// Removes a first line such as "sep=;", which Excel reads and some programs write.
[[nodiscard]] std::optional<char> take_separator_line(std::string_view& text);

/// A comma, a tab, a semicolon, or a space for runs of blanks. A comma if there is one column.
[[nodiscard]] char detect_separator(std::string_view text);

}  // namespace spillway::files
