// One rank of a job whose other ranks do not exist, to measure what that rank would plan and send.
#pragma once

#include <memory>

#include "device/ranks/link.hpp"

namespace spillway::device {

/// Every other rank seems to say just what this one does. They answer no calls.
std::unique_ptr<Communicator> pose_as_rank(int rank, int size);

/// It moves nothing.
std::unique_ptr<Link> make_posing_link();

}  // namespace spillway::device
