#include "runtime/io/files/parallel.hpp"

#include <atomic>
#include <exception>
#include <mutex>
#include <spillway/errors.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "device/host.hpp"
#include "device/parallel.hpp"

namespace spillway::files {

void run_tasks(std::size_t count, const std::function<void(std::size_t)>& task) {
  if (count == 0) return;
  if (count == 1) return task(0);
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t first_failed = count;
  std::exception_ptr failure;
  // Tasks start in order: the disk sees one sequential reader, and none need start after a failure.
  const auto work = [&](int) {
    for (std::size_t i = next++; i < count; i = next++) {
      try {
        task(i);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (i > first_failed) return;
        first_failed = i;
        failure = std::current_exception();
      }
    }
  };
  // Isolation keeps the waiting thread from taking up unrelated tasks, which may block.
  device::isolated([&] { device::parallel_for(0, device::host_thread_count(), work); });
  if (failure) std::rethrow_exception(failure);
}

std::vector<std::byte> gather_bytes(const Share& share,
                                    const std::function<std::vector<std::byte>()>& step) {
  if (share.parts == 1) return step();

  // A part's last byte says whether the rest is its result or its error message.
  constexpr std::byte succeeded{0};
  constexpr std::byte failed{1};
  std::vector<std::byte> own;
  try {
    own = step();
    own.push_back(succeeded);
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    const auto bytes = std::as_bytes(std::span(message));
    own.assign(bytes.begin(), bytes.end());
    own.push_back(failed);
  }
  std::vector<std::byte> all;
  for (const std::vector<std::byte>& part : share.gather(std::move(own))) {
    if (part.back() == failed) {
      throw FileError{std::string(reinterpret_cast<const char*>(part.data()), part.size() - 1)};
    }
    all.insert(all.end(), part.begin(), part.end() - 1);
  }
  return all;
}

void run_on_all_parts(const Share& share, const std::function<void()>& step) {
  gather_bytes(share, [&] {
    step();
    return std::vector<std::byte>{};
  });
}

}  // namespace spillway::files
