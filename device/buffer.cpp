#include "device/buffer.hpp"

#include <spillway/errors.hpp>
#include <utility>

namespace spillway::device {

Storage::Storage(MemorySource& source, std::size_t size_bytes)
    : source_(&source), size_bytes_(size_bytes) {
  if (size_bytes == 0) return;
  data_ = source.acquire(size_bytes);
  if (data_ == nullptr) throw OutOfMemory{"no room for a buffer of " + format_bytes(size_bytes)};
}

Storage::Storage(Storage&& other) noexcept { *this = std::move(other); }

Storage& Storage::operator=(Storage&& other) noexcept {
  std::swap(source_, other.source_);
  std::swap(data_, other.data_);
  std::swap(size_bytes_, other.size_bytes_);
  return *this;
}

Storage::~Storage() {
  if (data_ != nullptr) source_->release(data_, size_bytes_);
}

}  // namespace spillway::device
