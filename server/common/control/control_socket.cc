#include "server/common/control/control_socket.h"

#include <google/protobuf/message_lite.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <string>

#include "base/status_macros.h"

namespace transcoded::control {
namespace {

// The kernel's own limit. A task has its inputs, and a folder for each output.
constexpr size_t kMaxDescriptors = 253;

struct alignas(cmsghdr) DescriptorBuffer {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

absl::Status Closed() { return absl::UnavailableError("the control socket is closed"); }

// Repeats a non-blocking socket call until it moves a packet, and returns the packet's size.
template <typename Call>
absl::StatusOr<size_t> Transfer(pollfd ready, absl::Duration timeout, Call call) {
  const auto start = std::chrono::steady_clock::now();
  bool reset = false;
  while (true) {
    const ssize_t size = call();
    if (size > 0) return static_cast<size_t>(size);
    if (size == 0 || errno == EPIPE || (errno == ECONNRESET && reset)) return Closed();
    if (errno == EMSGSIZE) return absl::InvalidArgumentError("a control message is too large");
    // A reset is reported once, ahead of the packets that the peer sent before it closed.
    reset = errno == ECONNRESET;
    if (reset || errno == EINTR) continue;
    if (errno != EAGAIN) return absl::ErrnoToStatus(errno, "the control socket failed");
    const absl::Duration left =
        timeout - absl::FromChrono(std::chrono::steady_clock::now() - start);
    if (left <= absl::ZeroDuration()) {
      return absl::DeadlineExceededError("the control socket timed out");
    }
    const timespec wait = absl::ToTimespec(std::min(left, absl::Hours(1)));
    if (ppoll(&ready, 1, &wait, nullptr) < 0 && errno != EINTR) {
      return absl::ErrnoToStatus(errno, "cannot wait on the control socket");
    }
  }
}

std::vector<UniqueFd> TakeDescriptors(msghdr& packet) {
  std::vector<UniqueFd> descriptors;
  const cmsghdr* header = CMSG_FIRSTHDR(&packet);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return descriptors;
  for (size_t offset = 0; offset < header->cmsg_len - CMSG_LEN(0); offset += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header) + offset, sizeof fd);
    descriptors.emplace_back(fd);
  }
  return descriptors;
}

}  // namespace

absl::StatusOr<std::pair<UniqueFd, UniqueFd>> ControlSocket::CreatePair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot create a control socket");
  }
  return std::pair(UniqueFd(ends[0]), UniqueFd(ends[1]));
}

absl::Status ControlSocket::Send(const google::protobuf::MessageLite& message,
                                 absl::Span<const int> descriptors, absl::Duration timeout) const {
  std::string bytes = message.SerializeAsString();
  // An empty packet would read as the end of the stream.
  if (bytes.empty()) return absl::InvalidArgumentError("a control message is empty");
  if (descriptors.size() > kMaxDescriptors) {
    return absl::InvalidArgumentError("a control message has too many descriptors");
  }
  iovec data{bytes.data(), bytes.size()};
  msghdr packet{.msg_iov = &data, .msg_iovlen = 1};
  DescriptorBuffer buffer;
  if (!descriptors.empty()) {
    const size_t size = descriptors.size() * sizeof(int);
    packet.msg_control = buffer.bytes.data();
    packet.msg_controllen = CMSG_SPACE(size);
    cmsghdr* header = CMSG_FIRSTHDR(&packet);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(size);
    std::memcpy(CMSG_DATA(header), descriptors.data(), size);
  }
  const auto send = [&] { return sendmsg(fd(), &packet, MSG_DONTWAIT | MSG_NOSIGNAL); };
  return Transfer({fd(), POLLOUT}, timeout, send).status();
}

absl::StatusOr<std::vector<UniqueFd>> ControlSocket::Receive(google::protobuf::MessageLite& message,
                                                             absl::Duration timeout) const {
  const auto measure = [&] { return recv(fd(), nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC); };
  ASSIGN_OR_RETURN(const size_t size, Transfer({fd(), POLLIN}, timeout, measure));

  std::string bytes(size, '\0');
  iovec data{bytes.data(), bytes.size()};
  DescriptorBuffer buffer;
  msghdr packet{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = buffer.bytes.data(),
                .msg_controllen = buffer.bytes.size()};
  const auto receive = [&] { return recvmsg(fd(), &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC); };
  RETURN_IF_ERROR(Transfer({fd(), POLLIN}, timeout, receive).status());

  std::vector<UniqueFd> descriptors = TakeDescriptors(packet);
  if ((packet.msg_flags & MSG_CTRUNC) != 0) {
    return absl::ResourceExhaustedError("too many open files to receive a descriptor");
  }
  if (!message.ParseFromString(bytes)) return absl::DataLossError("a control message is malformed");
  return descriptors;
}

}  // namespace transcoded::control
