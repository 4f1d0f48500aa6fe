// An older gRPC gives up a listener for good when accept4 fails for want of a descriptor or of
// memory. Linked into the program, this takes the place of libc's, and reports that as an empty
// backlog. gRPC then tries again when the next connection arrives.

#ifdef TRANSCODED_GRPC_GIVES_UP_LISTENERS

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

extern "C" int accept4(int listener, sockaddr* peer, socklen_t* size, int flags) {
  const auto fd = static_cast<int>(syscall(SYS_accept4, listener, peer, size, flags));
  if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM))
    errno = EAGAIN;
  return fd;
}

#endif
