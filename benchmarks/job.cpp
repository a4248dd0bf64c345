// If there are several ranks, the runtime that surveyed them has started MPI, whose errors are
// fatal.
#include "job.hpp"

#if SPILLWAY_HAS_MPI
#include <chrono>
#include <numeric>
#include <spillway/mpi.hpp>
#include <thread>
#endif

namespace bench {

#if SPILLWAY_HAS_MPI
namespace {

class Members {
 public:
  explicit Members(bool is_member) {
    MPI_Comm_split(MPI_COMM_WORLD, is_member ? 0 : MPI_UNDEFINED, 0, &communicator_);
  }
  Members(const Members&) = delete;
  Members& operator=(const Members&) = delete;
  // MPI's own waits spin, which would take cores from the ranks that are being timed.
  ~Members() {
    if (communicator_ != MPI_COMM_NULL) MPI_Comm_free(&communicator_);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; done == 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  [[nodiscard]] MPI_Comm communicator() const { return communicator_; }

 private:
  MPI_Comm communicator_ = MPI_COMM_NULL;
};

std::vector<std::string> gather_from_ranks(int ranks, const std::string& own) {
  const auto length = static_cast<int>(own.size());
  std::vector<int> lengths(ranks);
  MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD);
  std::vector<int> starts(ranks + 1);
  std::partial_sum(lengths.begin(), lengths.end(), starts.begin() + 1);
  std::string all(starts.back(), '\0');
  MPI_Allgatherv(own.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(), MPI_CHAR,
                 MPI_COMM_WORLD);
  std::vector<std::string> texts(ranks);
  for (int rank = 0; rank < ranks; ++rank) texts[rank] = all.substr(starts[rank], lengths[rank]);
  return texts;
}

}  // namespace
#endif

void on_members([[maybe_unused]] const Machine& machine, bool is_member,
                const std::function<void(const StartRuntime&)>& work) {
#if SPILLWAY_HAS_MPI
  if (machine.ranks > 1) {
    const Members members{is_member};
    if (!is_member) return;
    return work([&](const spillway::Options& options) {
      return spillway::make_runtime(members.communicator(), options);
    });
  }
#endif
  if (is_member) work([](const spillway::Options& options) { return spillway::Runtime{options}; });
}

std::vector<std::string> gather_texts([[maybe_unused]] const Machine& machine,
                                      const std::string& own) {
#if SPILLWAY_HAS_MPI
  if (machine.ranks > 1) return gather_from_ranks(machine.ranks, own);
#endif
  return {own};
}

}  // namespace bench
