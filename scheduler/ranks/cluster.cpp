#include "scheduler/ranks/cluster.hpp"

#include <fmt/format.h>

#include <utility>

#include "device/sizes.hpp"
#include "scheduler/progress_bar.hpp"
#include "scheduler/ranks/failure.hpp"
#include "scheduler/ranks/replicas.hpp"

namespace spillway::scheduler {
namespace {

using device::Message;
using device::Messages;
using device::Packer;
using device::Unpacker;

/// Up to three lots of replicas are needed at once: two being read, and one arriving.
constexpr std::size_t batches_per_device = 8;

/// A value that all ranks have takes its room on each, and each repeats the work on it.
std::size_t most_shared_bytes(const ClusterSettings& settings) {
  return std::min(16 * device::mib, settings.smallest_device_bytes / 256);
}

/// Starting with the next rank, so that borrowers spread out.
std::vector<int> other_lenders(const std::vector<std::size_t>& lent_bytes, int rank) {
  std::vector<int> lenders;
  for (std::size_t step = 1; step < lent_bytes.size(); ++step) {
    const std::size_t other = (rank + step) % lent_bytes.size();
    if (lent_bytes[other] > 0) lenders.push_back(static_cast<int>(other));
  }
  return lenders;
}

}  // namespace

Cluster::Cluster(Scheduler& scheduler, std::shared_ptr<device::Communicator> ranks,
                 std::unique_ptr<device::Link> link, const ClusterSettings& settings)
    : scheduler_(&scheduler),
      ranks_(std::move(ranks)),
      lender_(settings.lent_bytes.at(rank()), traffic_),
      borrower_(*ranks_, other_lenders(settings.lent_bytes, rank()), traffic_),
      blocks_(scheduler, rank(), size(), Sites(settings.devices).first_of(rank()), traffic_),
      loop_(scheduler, *ranks_),
      router_(rank(), settings.devices, settings.smallest_device_bytes / batches_per_device,
              most_shared_bytes(settings),
              [this](std::vector<Stage> stages) { queue(std::move(stages)); }),
      exchange_(scheduler, rounds_, rank(), size(), std::move(link), traffic_),
      rounds_(*ranks_, settings.spans_launch, traffic_, [this] {
        exchange_.close();
        ranks_->close();
      }) {
  scheduler.join(*this, borrower_);
  ranks_->serve([this](const Message& request, auto line) { answer(request, std::move(line)); });
  ranks_->before_finalize([this] { close(); });
}

Cluster::~Cluster() {
  close();
  ranks_->before_finalize(nullptr);
  scheduler_->stop();
}

void Cluster::close() noexcept {
  // A body has called `exit`. The others would otherwise run the rest of the loop before they knew.
  if (Alone::now()) loop_.stop();
  rounds_.close();
}

void Cluster::answer(const Message& request, std::shared_ptr<device::Conversation> line) {
  Unpacker arguments(request);
  switch (const auto kind = arguments.get<Request>()) {
    case Request::take_iterations: return loop_.answer_take(arguments, *line);
    case Request::stop_loop: return loop_.answer_stop(*line);
    case Request::read_block: return blocks_.answer_read(arguments, std::move(line));
    default: return lender_.answer(kind, arguments, *line);
  }
}

void Cluster::route(TaskList tasks) {
  if (!Alone::now()) {
    traffic_.planned_for_others += router_.add(std::move(tasks));
    return;
  }
  for (Task& task : tasks) {
    for (BlockPtr& input : task.inputs) input = blocks_.reachable(input);
  }
  scheduler_->submit_here(std::move(tasks));
}

void Cluster::queue(std::vector<Stage> stages) {
  if (transcriber_ != nullptr) transcriber_->add(stages);
  exchange_.submit(std::move(stages));
}

std::shared_ptr<BlockNames> Cluster::make_names(IdRange ids) const {
  return std::make_shared<BlockNames>(ids, [this](std::size_t size_bytes, std::size_t site) {
    BlockPtr block = scheduler_->make_block(size_bytes, true);
    block->site = site;
    block->owner = sites().rank_of(site);
    return block;
  });
}

void Cluster::flush() {
  if (!Alone::now()) router_.flush();
}

Messages Cluster::gather(std::string_view doing, const std::function<void(Packer&)>& work) {
  rounds_.enter();
  Packer mine;
  put_failure(mine, nullptr, rank());
  const std::exception_ptr error = failure_in([&] { work(mine); });
  if (error) {
    mine = {};
    put_failure(mine, error, rank());
  }
  Messages messages = rounds_.gather(doing, mine.take());
  exchange_.forget_failed_broadcasts();
  throw_any_failure(messages, error, rank());
  return messages;
}

void Cluster::deliver(std::span<const device::Parcel> sends,
                      std::span<const device::Parcel> receives) {
  const auto count = [&](std::span<const device::Parcel> parcels, auto& total) {
    for (const device::Parcel& parcel : parcels) {
      if (parcel.rank != rank()) total += parcel.rows * parcel.row_bytes;
    }
  };
  count(sends, traffic_.sent_by_host);
  count(receives, traffic_.received);
  ranks_->exchange(sends, receives);
}

void Cluster::deal(Block& block, std::optional<std::size_t> shard) {
  router_.name(block, sites().site_of(shard));
  block.travelled = !shard;  // Any rank may write a replica of a small block.
}

void Cluster::write(Block& block, std::optional<std::size_t> shard, const Memory::Writer& writer) {
  const bool owned = block.owner == rank();
  if (!owned) block.replica = make_replica(block);
  scheduler_->write(owned ? block : *block.replica, sites().within_rank(shard), writer);
}

void Cluster::run_loop(Index begin, Index end, const std::function<void(Index)>& body,
                       const ParforOptions& options, const LoopResults& results) {
  rounds_.enter();
  for (const Index part : {begin, end, static_cast<Index>(options.partitioner),
                           options.task_size.value_or(0), static_cast<Index>(options.rank_local)}) {
    rounds_.mix(part);
  }
  const int workers = worker_count(begin, end, options, scheduler_->device_count());
  loop_.prepare(begin, end, options);
  blocks_.open();
  try {
    std::vector<int> counts;
    for (const auto its : rounds_.gather("starting a parfor", Packer().put(workers).take())) {
      counts.push_back(Unpacker(its).get<int>());
    }
    loop_.start(counts);
    const ProgressBar bar(options.progress && rank() == 0, loop_, end - begin);
    finish_loop(run_workers(loop_, workers, {begin, end}, body, *scheduler_), results);
  } catch (...) {
    blocks_.stop_fetching();
    blocks_.close();
    throw;
  }
  blocks_.close();
}

void Cluster::finish_loop(LoopFailure failure, const LoopResults& results) {
  blocks_.stop_fetching();
  Packer told;
  if (!loop_.stopped() && results.put) failure.error = failure_in([&] { results.put(told); });
  Packer mine;
  put_remote_failure(
      mine, failure.error, rank(),
      failure.index ? fmt::format(" in iteration {} of a parfor", *failure.index) : " in a parfor");
  mine.put(failure.index.value_or(std::numeric_limits<Index>::max())).append(told.take());
  const Messages messages = rounds_.gather("finishing a parfor", mine.take());

  std::vector<Unpacker> rests(messages.begin(), messages.end());
  std::exception_ptr first;
  Index first_index = 0;
  for (int other = 0; other < size(); ++other) {
    const std::exception_ptr error = get_failure(rests[other], rank());
    const auto index = rests[other].get<Index>();
    if (!error || (first && first_index <= index)) continue;
    first = other == rank() ? failure.error : error;
    first_index = index;
  }
  if (first) std::rethrow_exception(first);
  for (Unpacker& rest : rests) {
    if (results.get) results.get(rest);
  }
}

}  // namespace spillway::scheduler
