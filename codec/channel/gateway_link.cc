#include "codec/channel/gateway_link.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace transcoded::channel {
namespace {

// One byte, and room for one descriptor.
struct LinkPacket {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

bool OfferConnection(int link, int connection) {
  LinkPacket packet;
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof connection);
  std::memcpy(CMSG_DATA(rights), &connection, sizeof connection);
  return send(connection, &packet.byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0 &&
         sendmsg(link, &packet.header, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

void EndConnection(int own_end) {
  char byte = 0;
  recv(own_end, &byte, 1, MSG_DONTWAIT);
}

int CountTakenConnections(int link) {
  int count = 0;
  for (char byte = 0; recv(link, &byte, 1, MSG_DONTWAIT) > 0;) ++count;
  return count;
}

UniqueFd TakeConnection(int link) {
  LinkPacket packet;
  if (recvmsg(link, &packet.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0) return {};
  // It fails only if the gateway has gone, which the next wait on the link shows.
  send(link, &packet.byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  const cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return {};
  int connection = -1;
  std::memcpy(&connection, CMSG_DATA(rights), sizeof connection);
  return UniqueFd(connection);
}

}  // namespace transcoded::channel
