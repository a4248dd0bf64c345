#pragma once

#include <optional>

#include "device/ranks/communicator.hpp"
#include "device/ranks/mpi_attendance.hpp"
#include "device/ranks/mpi_calls.hpp"
#include "device/ranks/mpi_support.hpp"

namespace spillway::device {

class MpiCommunicator final : public Communicator {
 public:
  /// Collective. It works on copies, so it never meets the application's own messages.
  explicit MpiCommunicator(MPI_Comm parent);

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] std::string host_name() const override;

  [[nodiscard]] Messages all_gather(std::span<const std::byte> mine,
                                    std::string_view where) override;
  void share(std::span<std::byte> bytes, std::optional<int> root) override;
  void exchange(std::span<const Parcel> sends, std::span<const Parcel> receives) override;

  void serve(Handler handler) override { calls_.serve(std::move(handler)); }
  [[nodiscard]] std::unique_ptr<Conversation> call(int rank, const Message& request) override {
    return calls_.call(rank, request);
  }

  void before_finalize(std::function<void()> callback) override {
    hook_.reset();
    if (callback) hook_.emplace(std::move(callback));
  }
  void close() override;
  [[noreturn]] void abort_job(std::string_view reason) override;

 private:
  OwnedComm comm_;
  int rank_ = 0;
  int size_ = 0;
  Attendance attendance_{comm_.get()};
  MpiCalls calls_;
  std::optional<FinalizeHook> hook_;
};

}  // namespace spillway::device
