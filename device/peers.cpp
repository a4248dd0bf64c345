#include "device/peers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <spillway/errors.hpp>

#include "device/buffer.hpp"

namespace spillway::device {

Distances::Distances(const std::vector<int>& gpus, const std::vector<PeerLink>& links) {
  for (const int reader : gpus) {
    std::vector<int>& row = table_.emplace_back();
    for (const int holder : gpus) {
      const auto link = std::ranges::find_if(
          links, [&](const PeerLink& one) { return one.reader == reader && one.holder == holder; });
      row.push_back(reader == holder ? 0 : link != links.end() ? 1 + link->rank : through_host);
    }
  }
}

std::vector<PeerLink> link_peers(const std::vector<int>& gpus, const PeerControls& controls) {
  std::vector<PeerLink> links;
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    for (const int other : std::span(gpus).subspan(i + 1)) {
      const int one = gpus[i];
      const auto is_sound = [&] {
        return controls.delivers(one, other) && controls.delivers(other, one);
      };
      const std::optional<int> forth = controls.connect(one, other);
      const std::optional<int> back = controls.connect(other, one);
      if (is_sound()) {
        if (forth) links.push_back({one, other, *forth});
        if (back) links.push_back({other, one, *back});
        continue;
      }
      // Both ways, since the driver may give a copy to either GPU's engine.
      controls.disconnect(one, other);
      controls.disconnect(other, one);
      if (is_sound()) continue;
      throw DeviceError{
          fmt::format("copies between cuda:{} and cuda:{} deliver wrong bytes, even without peer "
                      "access. Leave one of them out with SPILLWAY_DEVICES",
                      one, other)};
    }
  }
  return links;
}

bool copy_arrives(DeviceContext& reader, DeviceContext& holder) {
  // Small copies may take another way than blocks do.
  std::vector<std::uint64_t> sent(2 * mib / sizeof(std::uint64_t));
  std::iota(sent.begin(), sent.end(), 0x5A5A'0000'0000'0001U);
  Buffer<std::uint64_t> from(holder, sent.size());
  Buffer<std::uint64_t> to(reader, sent.size(), Fill::zeros);
  from.copy_in(sent);
  to.copy_from(from, 0, 0, sent.size());
  std::vector<std::uint64_t> received(sent.size());
  to.copy_out(received);
  return received == sent;
}

}  // namespace spillway::device
