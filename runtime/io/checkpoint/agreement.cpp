#include "runtime/io/checkpoint/agreement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>

namespace spillway::runtime::checkpoint {

device::Messages agree(Engine& engine, std::string_view doing,
                       const std::function<void(device::Packer&)>& work) {
  device::Messages messages = engine.gather(doing, [&](device::Packer& mine) {
    try {
      device::Packer result;
      work(result);
      mine.put(true).append(result.take());
    } catch (const FileError& error) {
      mine.put(false).put_text(error.what());
    }
  });
  for (std::size_t rank = 0; rank < messages.size(); ++rank) {
    if (device::Unpacker its(messages[rank]); !its.get<bool>()) {
      throw FileError{its.get_text() + (rank == 0 ? "" : fmt::format(" (on rank {})", rank))};
    }
  }
  messages.skip(sizeof(bool));
  return messages;
}

std::ptrdiff_t first_to_differ(const device::Messages& messages) {
  const auto odd = std::ranges::find_if(
      messages, [&](auto its) { return !std::ranges::equal(its, messages[0]); });
  return odd == messages.end() ? 0 : odd - messages.begin();
}

}  // namespace spillway::runtime::checkpoint
