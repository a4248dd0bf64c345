#include "scheduler/ranks/shared_loop.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "scheduler/ranks/failure.hpp"
#include "scheduler/ranks/requests.hpp"

namespace spillway::scheduler {

using device::Packer;

void SharedLoop::prepare(Index begin, Index end, const ParforOptions& options) {
  const std::lock_guard lock(mutex_);
  begin_ = begin;
  end_ = end;
  options_ = options;
  rest_.reset();
  set_stopped(false);
  reset_done();
}

void SharedLoop::start(const std::vector<int>& workers) {
  total_workers_ = std::reduce(workers.begin(), workers.end());
  first_tasks_.clear();
  Partition partition(begin_, end_, total_workers_, options_);
  for (int worker = 0; worker < std::ranges::max(workers); ++worker) {
    for (int rank = 0; rank < ranks_->size(); ++rank) {
      if (worker >= workers[rank]) continue;
      const auto span = partition.next();
      if (rank == ranks_->rank()) first_tasks_.push_back(span);
    }
  }
  has_more_ = partition.next().has_value();
}

std::optional<Partition::Span> SharedLoop::deal(int total_workers) {
  const std::lock_guard lock(mutex_);
  if (!rest_) {
    rest_.emplace(begin_, end_, total_workers, options_);
    for (int dealt = 0; dealt < total_workers; ++dealt) std::ignore = rest_->next();
  }
  return stopped() ? std::nullopt : rest_->next();
}

std::optional<Partition::Span> SharedLoop::take(int worker) {
  if (auto first = std::exchange(first_tasks_[worker], std::nullopt)) return first;
  if (!has_more_) return std::nullopt;
  // A body returns once its tasks are queued. Asking then would favour no faster device.
  scheduler_->wait();
  if (ranks_->rank() == 0) return deal(total_workers_);
  const device::Message reply =
      ranks_
          ->call(
              0,
              Packer().put(Request::take_iterations).put(reset_done()).put(total_workers_).take())
          ->receive();
  if (reply.empty()) return std::nullopt;
  return device::Unpacker(reply).get<Partition::Span>();
}

void SharedLoop::stop() {
  if (set_stopped(true)) return;
  for (int rank = 0; rank < ranks_->size(); ++rank) {
    if (rank == ranks_->rank()) continue;
    std::ignore = failure_in([&] {
      std::ignore = ranks_->call(rank, Packer().put(Request::stop_loop).take())->receive();
    });
  }
}

void SharedLoop::answer_take(device::Unpacker& arguments, device::Conversation& line) {
  count_done(arguments.get<Index>());
  const auto span = deal(arguments.get<int>());
  line.send(span ? Packer().put(*span).take() : device::Message{});
}

void SharedLoop::answer_stop(device::Conversation& line) {
  set_stopped(true);
  line.send({});
}

}  // namespace spillway::scheduler
