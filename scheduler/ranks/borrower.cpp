#include "scheduler/ranks/borrower.hpp"

#include <utility>

#include "scheduler/ranks/failure.hpp"
#include "scheduler/ranks/lender.hpp"

namespace spillway::scheduler {
namespace {

using namespace std::chrono_literals;
using device::Packer;
using device::Unpacker;

/// Other ranks' loans end unannounced, so a refusal is believed only for a while.
constexpr auto refusal_lasts = 250ms;

device::Message about(Request request, const FarCopy& copy, std::size_t offset, std::size_t size) {
  return Packer().put(request).put(copy.key).put(offset).put(size).take();
}

}  // namespace

bool Borrower::may_lend(std::size_t size_bytes) {
  const std::lock_guard lock(mutex_);
  return has_lenders() && (refused_bytes_ == 0 || size_bytes < refused_bytes_ ||
                           std::chrono::steady_clock::now() - refused_at_ > refusal_lasts);
}

std::optional<FarCopy> Borrower::borrow(std::size_t size_bytes) {
  std::unique_lock lock(mutex_);
  const std::size_t first = next_lender_++;
  const std::uint64_t returns_before = return_count_;
  lock.unlock();
  send_returns();
  for (std::size_t i = 0; i < lenders_.size(); ++i) {
    const int lender = lenders_[(first + i) % lenders_.size()];
    std::uint64_t key = Lender::refused;
    // Once the ranks have parted, every lender counts as full.
    std::ignore = failure_in([&] {
      const auto line = ranks_->call(lender, Packer().put(Request::borrow).put(size_bytes).take());
      key = Unpacker(line->receive()).get<std::uint64_t>();
    });
    if (key != Lender::refused) return FarCopy{lender, key, true};
  }
  lock.lock();
  if (return_count_ == returns_before) {
    refused_bytes_ = size_bytes;
    refused_at_ = std::chrono::steady_clock::now();
  }
  return std::nullopt;
}

void Borrower::write(const FarCopy& loan, std::size_t offset, std::span<const std::byte> bytes) {
  const auto line = ranks_->call(loan.rank, about(Request::write_loan, loan, offset, bytes.size()));
  line->send(bytes);
  std::ignore = line->receive();
  traffic_->sent_by_host += bytes.size();
  traffic_->evicted += bytes.size();
}

void Borrower::read(const FarCopy& copy, std::size_t offset, std::span<std::byte> bytes) {
  const Request request = copy.is_loan ? Request::read_loan : Request::read_block;
  const auto line = ranks_->call(copy.rank, about(request, copy, offset, bytes.size()));
  if (!copy.is_loan) {
    const device::Message status = line->receive();
    Unpacker its(status);
    if (const auto error = get_failure(its, ranks_->rank())) std::rethrow_exception(error);
  }
  line->receive_into(bytes);
  traffic_->received += bytes.size();
}

void Borrower::give_back(const FarCopy& loan) {
  const std::lock_guard lock(mutex_);
  if (returns_.empty()) returner_.post([this] { send_returns(); });
  returns_[loan.rank].push_back(loan.key);
  ++return_count_;
  refused_bytes_ = 0;
}

/// When it ends, the lenders know of every loan that had been given back before.
void Borrower::send_returns() {
  const std::lock_guard sending(sending_returns_);
  std::unique_lock lock(mutex_);
  const auto returns = std::exchange(returns_, {});
  lock.unlock();
  for (const auto& entry : returns) {
    const device::Message request =
        Packer().put(Request::end_loan).append(std::as_bytes(std::span(entry.second))).take();
    std::ignore = failure_in([&] { std::ignore = ranks_->call(entry.first, request)->receive(); });
  }
}

}  // namespace spillway::scheduler
