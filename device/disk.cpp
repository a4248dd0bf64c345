#include "device/disk.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <string>

namespace spillway::device {

int open_nameless(const std::filesystem::path& folder) {
  const int file = open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file >= 0 || (errno != EOPNOTSUPP && errno != EISDIR)) return file;
  // Network file systems have no nameless files, but a name can be removed at once.
  std::string name = folder / "spillway-XXXXXX";
  const int named = mkostemp(name.data(), O_CLOEXEC);
  if (named >= 0) unlink(name.c_str());
  return named;
}

// The signal goes to the thread that wrote, so that thread can hold it back and then take it.
ssize_t write_at(int descriptor, const void* from, std::size_t size_bytes, off_t offset) {
  sigset_t too_large;
  sigemptyset(&too_large);
  sigaddset(&too_large, SIGXFSZ);
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, &too_large, &mask);
  sigset_t pending;
  const bool program_has_one = sigismember(&mask, SIGXFSZ) == 1 && sigpending(&pending) == 0 &&
                               sigismember(&pending, SIGXFSZ) == 1;

  const ssize_t count = pwrite(descriptor, from, size_bytes, offset);
  const int reason = errno;
  if (count < 0 && reason == EFBIG && !program_has_one) {
    const timespec at_once{};
    sigtimedwait(&too_large, nullptr, &at_once);
  }
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  errno = reason;
  return count;
}

}  // namespace spillway::device
