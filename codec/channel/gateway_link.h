#pragma once

// Both ends of the link between a port's gateway and a channel, which is a packet socket. For each
// sender, the gateway offers a stream socket that carries its FLV or MPEG-TS, and the channel
// answers with one byte when it takes that. None of these functions waits.
//
// The gateway's end of each stream socket holds one unread byte until EndConnection. If the gateway
// dies, the channel therefore reads ECONNRESET, and not the end that a sender's leaving gives.

#include "base/unique_fd.h"

namespace transcoded::channel {

// The channel gets a copy of `connection`. On failure, errno says why.
bool OfferConnection(int link, int connection);
// Call it on the gateway's own end, before closing that.
void EndConnection(int own_end);
// Since the last call.
int CountTakenConnections(int link);

// The oldest on offer. Invalid if there is none.
UniqueFd TakeConnection(int link);

}  // namespace transcoded::channel
