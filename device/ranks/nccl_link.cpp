// NCCL only moves bytes here. Its reductions would sum in an order that the topology chooses.
#include <fmt/format.h>
#include <nccl.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <optional>
#include <utility>

#include "device/buffer.hpp"
#include "device/cuda/cuda_stream.hpp"
#include "device/cuda/current_device.hpp"
#include "device/launch_gate.hpp"
#include "device/ranks/backoff.hpp"
#include "device/ranks/link.hpp"
#include "device/ranks/share_out.hpp"
#include "device/sizes.hpp"

namespace spillway::device {
namespace {

void check_nccl(ncclResult_t status, std::string_view call) {
  if (status == ncclSuccess) return;
  throw_device_error(call,
                     fmt::format("{}: {}", ncclGetErrorString(status), ncclGetLastError(nullptr)));
}

template <class Calls>
void grouped(const Calls& calls) {
  check_nccl(ncclGroupStart(), "ncclGroupStart");
  try {
    calls();
  } catch (const Error&) {
    ncclGroupEnd();
    throw;
  }
  check_nccl(ncclGroupEnd(), "ncclGroupEnd");
}

cudaStream_t native(Stream& stream) { return static_cast<CudaStream&>(stream).native(); }

/// A pool's physical GPUs, as members of one NCCL communicator. Logical devices share their GPU's
/// membership. NCCL may change the current device, so none of it runs on the program's threads.
class Members {
 public:
  explicit Members(ContextPool& pool) {
    for (std::size_t i = 0; i < pool.size(); ++i) {
      if (places_.try_emplace(pool[i].properties().ordinal, count()).second) {
        members_.push_back({&pool[i], {}, {}});
      }
    }
  }

  [[nodiscard]] int count() const { return static_cast<int>(members_.size()); }
  [[nodiscard]] int place_of(const DeviceContext& device) const {
    return places_.at(device.properties().ordinal);
  }
  [[nodiscard]] ncclComm_t comm(int place) const { return members_[place].comm.get(); }
  [[nodiscard]] cudaStream_t stream(int place) const { return members_[place].stream.get(); }

  void bind_thread(int place) const {
    bind_thread_to_gpu(members_[place].device->properties().ordinal);
  }

  /// These get the numbers from `first` on. `will_meet` takes two numbers, in either order.
  template <class WillMeet>
  void join(const ncclUniqueId& id, int first, int total, const WillMeet& will_meet) {
    std::vector<ncclComm_t> comms(members_.size());
    grouped([&] {
      for (int place = 0; place < count(); ++place) {
        bind_thread(place);
        cudaStream_t stream = nullptr;
        SPILLWAY_CHECK(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
        members_[place].stream.reset(stream);
        check_nccl(ncclCommInitRank(&comms[place], total, id, first + place), "ncclCommInitRank");
      }
    });
    for (int place = 0; place < count(); ++place) members_[place].comm.reset(comms[place]);

    // The first send to a peer takes hundreds of MiB for its channels, which a job that had filled
    // the GPU by then would not have.
    std::vector<Storage> greetings;
    greetings.reserve(members_.size());
    for (const Member& member : members_)
      greetings.emplace_back(member.device->device_memory(), total);
    launch([&] {
      for (int place = 0; place < count(); ++place) {
        std::byte* bytes = greetings[place].data();
        const int own = first + place;
        for (int peer = 0; peer < total; ++peer) {
          if (peer == own || !will_meet(own, peer)) continue;
          check_nccl(ncclSend(bytes + own, 1, ncclUint8, peer, comm(place), stream(place)),
                     "ncclSend");
          check_nccl(ncclRecv(bytes + peer, 1, ncclUint8, peer, comm(place), stream(place)),
                     "ncclRecv");
        }
      }
    });
    await_streams();
  }

  /// Queues sends and receives as one group.
  template <class Calls>
  void launch(const Calls& calls) const {
    std::optional<LaunchPause> pause;
    if (count() > 1) pause.emplace();
    grouped(calls);
  }

  void await_streams() const {
    for (int place = 0; place < count(); ++place) {
      for (const Backoff backoff;; backoff.pause()) {
        const cudaError_t status = cudaStreamQuery(stream(place));
        if (status == cudaSuccess) break;
        if (status != cudaErrorNotReady) check(status, "cudaStreamQuery");
        ncclResult_t fault = ncclSuccess;
        check_nccl(ncclCommGetAsyncError(comm(place), &fault), "ncclCommGetAsyncError");
        check_nccl(fault, "an exchange over NCCL");
      }
    }
  }

  void leave() { members_.clear(); }

 private:
  struct Member {
    DeviceContext* device;  ///< The first on its GPU.
    Owner<cudaStream_t, cudaStreamDestroy> stream;
    Owner<ncclComm_t, ncclCommDestroy> comm;
  };

  std::map<int, int> places_;
  std::vector<Member> members_;
};

ncclUniqueId new_id() {
  ncclUniqueId id{};
  check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
  return id;
}

/// Ends the job if an exchange makes no end. Every rank has said that it is ready, so none is
/// merely slow: the network is at fault, and NCCL would wait for it for ever.
class Watchdog {
 public:
  explicit Watchdog(Communicator& ranks)
      : thread_([this, &ranks](const std::stop_token& stop) {
          std::mutex mutex;
          std::condition_variable_any never;
          std::unique_lock lock(mutex);
          for (std::uint64_t seen = 0;; seen = ticks_) {
            never.wait_for(lock, stop, patience, [] { return false; });
            if (stop.stop_requested()) return;
            if (seen % 2 == 0 || seen != ticks_) continue;
            ranks.abort_job(
                "an exchange over NCCL has not ended in minutes. NCCL_DEBUG=INFO shows its "
                "connections, and SPILLWAY_TRANSPORT=mpi runs without it");
          }
        }) {}

  /// At the start of an exchange, and at its end.
  void tick() { ++ticks_; }

 private:
  static constexpr std::chrono::minutes patience{5};

  std::atomic<std::uint64_t> ticks_{0};
  std::jthread thread_;
};

class NcclLink final : public Link {
 public:
  NcclLink(Communicator& ranks, ContextPool& pool)
      : ranks_(&ranks), pool_(&pool), members_(pool), watchdog_(ranks) {}
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;
  ~NcclLink() override {
    thread_.post([this] { members_.leave(); });
  }

  void connect() override {
    thread_.call([this] { or_end_job([this] { start(); }); });
  }

  void exchange(std::span<const Crossing> sends, std::span<Crossing> receives) override {
    if (sends.empty() && receives.empty()) return;
    or_end_job([&] {
      members_.bind_thread(0);  // Or CUDA would start on GPU 0, which may be another rank's.
      members_.launch([&] {
        for (const Crossing& send : sends) post(ncclSend, send, "ncclSend");
        for (const Crossing& receive : receives) post(ncclRecv, receive, "ncclRecv");
      });
      members_.await_streams();
    });
  }

  void share(const Collective& collective) override {
    if (!has_gpu_a_rank_) return share_through_host(*ranks_, collective);
    or_end_job([&] { run_collective(collective); });
  }

 private:
  void run_collective(const Collective& collective) {
    const auto& [from, to, size_bytes, root] = collective;
    members_.bind_thread(0);
    ncclComm_t comm = members_.comm(0);
    cudaStream_t stream = members_.stream(0);
    if (root) {
      std::byte* bytes = *root == ranks_->rank() ? from.data : to.data;
      check_nccl(ncclBroadcast(bytes, bytes, size_bytes, ncclUint8, *root, comm, stream),
                 "ncclBroadcast");
    } else {
      const std::size_t share_bytes = size_bytes / ranks_->size();
      std::byte* own = to.data + ranks_->rank() * share_bytes;
      if (from.size_bytes > 0) {
        SPILLWAY_CHECK(cudaMemcpyAsync, own, from.data, from.size_bytes, cudaMemcpyDefault, stream);
      }
      check_nccl(ncclAllGather(own, to.data, share_bytes, ncclUint8, comm, stream),
                 "ncclAllGather");
    }
    members_.await_streams();
  }

  /// Collectives have connections of their own, which take their memory on first use too.
  void connect_collectives() {
    const std::size_t size_bytes = ceil_div<std::size_t>(mib, ranks_->size()) * ranks_->size();
    const Storage bytes((*pool_)[0].device_memory(), size_bytes);
    const Crossing all{&(*pool_)[0], bytes.data(), size_bytes};
    run_collective({{}, all, size_bytes});
    run_collective({all, all, size_bytes, 0});
  }

  template <class Work>
  void or_end_job(const Work& work) {
    watchdog_.tick();
    try {
      work();
    } catch (const std::exception& error) {
      // The others' kernels are waiting for this rank's, and nothing else can tell them.
      ranks_->abort_job(fmt::format("{}. SPILLWAY_TRANSPORT=mpi runs without NCCL", error.what()));
    }
    watchdog_.tick();
  }

  void start() {
    members_.bind_thread(0);
    Packer mine;
    mine.put(ranks_->rank() == 0 ? new_id() : ncclUniqueId{});
    mine.put_text(ranks_->host_name()).put(members_.count());
    for (std::size_t i = 0; i < pool_->size(); ++i) mine.put(members_.place_of((*pool_)[i]));
    std::vector<ncclUniqueId> ids;
    std::vector<std::string> hosts;
    std::vector<std::size_t> rank_of;  // By member.
    for (const auto message : ranks_->all_gather(mine.take(), "while starting NCCL")) {
      Unpacker its(message);
      const auto first = static_cast<int>(rank_of.size());
      ids.push_back(its.get<ncclUniqueId>());
      hosts.push_back(its.get_text());
      rank_of.insert(rank_of.end(), its.get<int>(), members_of_.size());
      std::vector<int>& members = members_of_.emplace_back();
      while (!its.done()) members.push_back(first + its.get<int>());
    }
    const auto will_meet = [&](int one, int other) {
      return rank_of[one] != rank_of[other] &&
             may_be_nccl_neighbours(one, other, hosts[rank_of[one]] == hosts[rank_of[other]]);
    };
    members_.join(ids[0], members_of_[ranks_->rank()][0], static_cast<int>(rank_of.size()),
                  will_meet);
    has_gpu_a_rank_ = std::cmp_equal(rank_of.size(), ranks_->size());
    if (has_gpu_a_rank_) connect_collectives();
  }

  template <class Call>
  void post(Call call, const Crossing& crossing, const char* name) const {
    const int place = members_.place_of(*crossing.device);
    check_nccl(call(crossing.data, crossing.size_bytes, ncclUint8,
                    members_of_[crossing.peer].at(to_index(crossing.peer_device)),
                    members_.comm(place), members_.stream(place)),
               name);
  }

  Communicator* ranks_;
  ContextPool* pool_;
  Members members_;
  std::vector<std::vector<int>> members_of_;  ///< By rank, and by device.
  bool has_gpu_a_rank_ = false;  ///< Else a collective would give a rank its result on every GPU.
  Watchdog watchdog_;
  Worker thread_{"spillway-nccl"};  ///< Joins and leaves for the program's thread.
};

class NcclCopier final : public PeerCopier {
 public:
  explicit NcclCopier(ContextPool& pool) : members_(pool) {
    thread_.call([&] {
      members_.bind_thread(0);
      members_.join(new_id(), 0, members_.count(), [](int, int) { return true; });
    });
  }
  NcclCopier(const NcclCopier&) = delete;
  NcclCopier& operator=(const NcclCopier&) = delete;
  ~NcclCopier() override {
    thread_.post([this] { members_.leave(); });
  }

  void copy(Stream& stream, std::byte* to, DeviceContext& holder, const std::byte* from,
            Event ready, std::size_t size_bytes) override {
    const int source = members_.place_of(holder);
    const int target = members_.place_of(stream.context());
    Stream& outward = source == target ? stream : holder.download_stream();
    outward.wait(ready);
    thread_.call([&] {
      members_.launch([&] {
        check_nccl(
            ncclSend(from, size_bytes, ncclUint8, target, members_.comm(source), native(outward)),
            "ncclSend");
        check_nccl(
            ncclRecv(to, size_bytes, ncclUint8, source, members_.comm(target), native(stream)),
            "ncclRecv");
      });
    });
  }

 private:
  Members members_;
  Worker thread_{"spillway-nccl"};
};

}  // namespace

bool has_nccl() { return true; }

std::unique_ptr<Link> make_nccl_link(Communicator& ranks, ContextPool& pool) {
  return std::make_unique<NcclLink>(ranks, pool);
}

std::unique_ptr<PeerCopier> make_nccl_copier(ContextPool& pool) {
  return std::make_unique<NcclCopier>(pool);
}

}  // namespace spillway::device
