#include "netpoll/poller/transfer.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace ramie::netpoll {

// Not inlined, because of errno.
[[gnu::noinline]] void Transfer::perform() noexcept {
  // The C library's wrappers are cancellation points, which costs two atomic operations a call.
  const long call = direction == Direction::read ? SYS_recvfrom : SYS_sendto;
  do {
    result = syscall(call, fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, nullptr);
    if (result < 0) result = -errno;
  } while (result == -EINTR);
}

}  // namespace ramie::netpoll
