#include "scheduler/ranks/rounds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>

#include "device/fork.hpp"
#include "device/host.hpp"
#include "device/ranks/long_wait.hpp"
#include "scheduler/ranks/failure.hpp"

namespace spillway::scheduler {
namespace {

using namespace std::chrono_literals;
using device::Message;
using device::Messages;

struct Registry {
  std::mutex mutex;
  std::map<std::uint64_t, Rounds*> spanning;
  std::uint64_t count = 0;
};

Registry& registry() { return device::process_wide<Registry>(); }

thread_local std::uint64_t current_runtime = 0;

/// Ranks that are at the same place.
struct Party {
  std::uint64_t hash;
  std::string doing;
  std::vector<int> ranks;
};

std::string describe(const Party& party) {
  return fmt::format("{} {} {}", device::name_ranks(party.ranks),
                     party.ranks.size() == 1 ? "is" : "are", party.doing);
}

RemoteError disagreement(const Messages& messages) {
  constexpr std::size_t most_parties = 4;
  std::vector<Party> parties;
  for (int rank = 0; rank < std::ssize(messages); ++rank) {
    device::Unpacker its(messages[rank]);
    const auto hash = its.get<std::uint64_t>();
    const auto party = std::ranges::find(parties, hash, &Party::hash);
    if (party == parties.end()) {
      parties.push_back({hash, its.get_text(), {rank}});
    } else {
      party->ranks.push_back(rank);
    }
  }
  std::string text = "the ranks have left the program's common path: " + describe(parties[0]);
  for (std::size_t i = 1; i < std::min(parties.size(), most_parties); ++i) {
    text += "; " + describe(parties[i]);
    if (parties[i].doing == parties[0].doing) text += ", but after other calls or arguments";
  }
  return RemoteError{text + ". Outside parfor, every rank must make the same calls"};
}

}  // namespace

Rounds::Rounds(device::Communicator& ranks, bool spans_launch, RankTraffic& traffic,
               std::function<void()> on_parting)
    : ranks_(&ranks),
      traffic_(&traffic),
      on_parting_(std::move(on_parting)),
      sequencer_("spillway-rounds", device::host_thread_count() >= 8 ? 500us : 0us) {
  if (!spans_launch) return;
  const std::lock_guard lock(registry().mutex);
  number_ = current_runtime = ++registry().count;
  registry().spanning[number_] = this;
}

Rounds::~Rounds() {
  const std::lock_guard lock(registry().mutex);
  registry().spanning.erase(number_);
}

// It waits, so that two runtimes never have exchanges under way in different orders.
void leave_current_runtime() {
  const auto done = std::make_shared<std::promise<void>>();
  {
    const std::lock_guard lock(registry().mutex);
    const auto current = registry().spanning.find(std::exchange(current_runtime, 0));
    if (current == registry().spanning.end()) return;
    Rounds* rounds = current->second;
    rounds->post([rounds, done, ticket = rounds->ticket("turning to another Runtime")] {
      std::ignore = failure_in([&] { std::ignore = rounds->meet(ticket, {}); });
      done->set_value();
    });
  }
  done->get_future().wait();
}

void Rounds::note_use() const {
  if (number_ == 0 || number_ == current_runtime) return;
  leave_current_runtime();
  current_runtime = number_;
}

std::exception_ptr Rounds::parting() const {
  const std::lock_guard lock(mutex_);
  return parting_;
}

void Rounds::enter() {
  if (std::this_thread::get_id() != maker_) {
    throw ArgumentError{
        "a Runtime that spans several ranks computes and reads only on the thread that made it, "
        "and in parfor bodies, so that every rank does so in the same order"};
  }
  if (const auto error = parting()) {
    told_ = true;
    std::rethrow_exception(error);
  }
  note_use();
}

Rounds::Ticket Rounds::ticket(std::string_view doing) {
  mix(std::hash<std::string_view>{}(doing));
  return {hash_, doing};
}

Messages Rounds::gather(std::string_view doing, const Message& mine) {
  enter();
  try {
    return sequencer_.call([&, place = ticket(doing)] { return meet(place, mine); });
  } catch (const RemoteError&) {
    told_ = true;
    throw;
  }
}

Messages Rounds::meet(const Ticket& ticket, const Message& mine) {
  if (const auto error = parting()) std::rethrow_exception(error);
  const std::string where = ticket.call != nullptr
                                ? fmt::format("in {}, while {}", ticket.call, ticket.doing)
                                : fmt::format("while {}", ticket.doing);
  device::Packer packer;
  const std::size_t head_bytes = packer.put(ticket.hash).put_text(ticket.doing).size();
  Messages messages = ranks_->all_gather(packer.append(mine).take(), where);
  ++traffic_->meetings;
  const auto agrees = [&](Messages::Bytes message) {
    return std::memcmp(message.data(), &ticket.hash, sizeof ticket.hash) == 0;
  };
  if (!std::ranges::all_of(messages, agrees)) {
    part(std::make_exception_ptr(disagreement(messages)));
    std::rethrow_exception(parting());
  }
  // Only those that shut down may word it differently, and they have nothing more to say.
  messages.skip(head_bytes);
  return messages;
}

void Rounds::part(std::exception_ptr cause) {
  {
    const std::lock_guard lock(mutex_);
    parting_ = std::move(cause);
  }
  on_parting_();
}

void Rounds::close() noexcept {
  std::call_once(closed_, [this] {
    if (std::this_thread::get_id() == maker_ && !parting()) note_use();
    // Ranks may agree to shut down for different reasons.
    Ticket last = ticket("shutting down");
    last.doing = std::uncaught_exceptions() > 0 ? "shutting down, as an exception leaves its scope"
                                                : "shutting down";
    try {
      sequencer_.call([&] {
        std::ignore = meet(last, {});
        part(std::make_exception_ptr(RemoteError{"the ranks have shut this Runtime down"}));
      });
    } catch (const std::exception& error) {
      if (!told_) std::fprintf(stderr, "spillway: rank %d: %s\n", ranks_->rank(), error.what());
    }
  });
}

}  // namespace spillway::scheduler
