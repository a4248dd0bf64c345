#include "scheduler/progress_bar.hpp"

#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <string_view>

namespace spillway::scheduler {

using namespace std::chrono_literals;

ProgressBar::ProgressBar(bool wanted, const Dealer& dealer, Index total)
    : dealer_(&dealer), total_(total) {
  if (!wanted || isatty(STDERR_FILENO) == 0) return;
  painter_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any alarm;
    for (std::unique_lock lock(mutex); !stop.stop_requested();) {
      draw(dealer_->done(), "");
      alarm.wait_for(lock, stop, 100ms, [] { return false; });
    }
  });
}

ProgressBar::~ProgressBar() {
  if (!painter_.joinable()) return;
  painter_.request_stop();
  painter_.join();
  // Other ranks do not report their last tasks.
  draw(dealer_->stopped() ? dealer_->done() : total_, "\n");
}

void ProgressBar::draw(Index done, const char* end) const {
  constexpr std::string_view full = "##############################";
  constexpr auto width = static_cast<int>(full.size());
  const double share = static_cast<double>(done) / static_cast<double>(total_);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  std::fprintf(stderr, "\rparfor [%-*.*s] %3d%% %6.1f s %ld/%ld%s", width,
               static_cast<int>(share * width), full.data(), static_cast<int>(100 * share),
               elapsed.count(), done, total_, end);
}

}  // namespace spillway::scheduler
