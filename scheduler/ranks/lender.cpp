#include "scheduler/ranks/lender.hpp"

#include <new>

namespace spillway::scheduler {

std::uint64_t Lender::admit(std::size_t size_bytes) {
  if (size_bytes > free_bytes_) return refused;
  Guest guest{{new (std::nothrow) std::byte[size_bytes], {}}, size_bytes};
  if (!guest.data) return refused;
  free_bytes_ -= size_bytes;
  guests_.emplace(++keys_, std::move(guest));
  return keys_;
}

void Lender::answer(Request request, device::Unpacker& arguments, device::Conversation& line) {
  if (request == Request::borrow) {
    return line.send(device::Packer().put(admit(arguments.get<std::size_t>())).take());
  }
  if (request == Request::end_loan) {
    while (!arguments.done()) {
      free_bytes_ += guests_.extract(arguments.get<std::uint64_t>()).mapped().size_bytes;
    }
    return line.send({});
  }
  std::byte* data = guests_.at(arguments.get<std::uint64_t>()).data.get();
  data += arguments.get<std::size_t>();
  const std::span part(data, arguments.get<std::size_t>());
  if (request == Request::write_loan) {
    line.receive_into(part);
    traffic_->received += part.size();
    line.send({});
  } else {
    traffic_->sent_by_host += part.size();
    line.send(part);
  }
}

}  // namespace spillway::scheduler
