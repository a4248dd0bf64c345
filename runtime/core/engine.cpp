#include "runtime/core/engine.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <spillway/errors.hpp>
#include <spillway/interruption.hpp>

#include "runtime/core/refusal.hpp"

namespace spillway::detail {

Engine::Engine(const Options& options, runtime::Startup& startup)
    : pool_(startup.choose_gpus(options), options.split.value_or(1),
            options.peer_access.value_or(true)),
      settings_(startup.choose_settings(options, pool_)),
      kernels_(kernels::make_library(pool_, settings_.cache_dir)),
      copier_(startup.take_copier()),
      scheduler_(pool_, settings_.memory),
      cluster_(startup.join(scheduler_, pool_, settings_)),
      exit_hook_([this] {
        finish_work();
        if (farewell_) farewell_(false);
        if (cluster_) cluster_->close();
      }) {}

Engine::~Engine() {
  for_shutdown_.emplace();
  if (!farewell_) return;
  if (!device::process_is_exiting()) finish_work();
  farewell_(true);
}

void Engine::refuse_if_posing(std::string_view what) const {
  if (!is_posing()) return;
  throw ArgumentError{fmt::format(
      "a Runtime that poses as a rank has no cells and no other ranks, so it cannot run {}", what)};
}

Index Engine::site_count() const {
  return static_cast<Index>(cluster_ && !scheduler::Alone::now() ? cluster_->sites().count()
                                                                 : pool_.size());
}

runtime::Blocks Engine::own_blocks(runtime::Blocks blocks) const {
  std::erase_if(blocks, [&](const auto& block) { return owner_of(*block) != rank(); });
  return blocks;
}

scheduler::Cluster* Engine::together() {
  process_.check("Runtime");
  runtime::Refusal::throw_if_any();
  if (!cluster_ || scheduler::Alone::now()) return nullptr;
  cluster_->rounds().enter();
  return cluster_.get();
}

device::Messages Engine::gather(std::string_view doing,
                                const std::function<void(device::Packer&)>& work) {
  if (scheduler::Cluster* all = together()) return all->gather(doing, work);
  device::Packer mine;
  work(mine);
  return device::Messages(mine.take());
}

void Engine::on_every_rank(std::string_view doing, const std::function<void()>& work) {
  gather(doing, [&](device::Packer& /*nothing*/) { work(); });
}

runtime::BlocksPtr Engine::publish(runtime::BlockTable blocks) {
  auto value = std::make_shared<const runtime::BlockTable>(std::move(blocks));
  if (cluster_ && !scheduler::Alone::now()) cluster_->blocks().publish(value);
  return value;
}

void Engine::start_timeline() {
  timeline_ = std::make_unique<device::Timeline>();
  for (std::size_t i = 0; i < pool_.size(); ++i) pool_[i].trace(*timeline_);
}

void Engine::finish_work() noexcept {
  const Interruption none(nullptr);
  try {
    scheduler_.wait();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "spillway: at shutdown: %s\n", error.what());
  }
}

}  // namespace spillway::detail
