#pragma once

// Which stored channels a node takes. It is pure, and every node applies it to the same rows.

#include <set>
#include <string>
#include <vector>

#include "server/daemon/store/channel_record.h"

namespace transcoded::channels {

struct ClusterView {
  store::ChannelNode self;
  int max_channels = 0;
  // The others that are alive.
  std::vector<store::ChannelNode> peers;
  // Those that are not stopped, in the order of their names.
  std::vector<store::ChannelRecord> channels;

  // These hold names. The channels that have a thread here.
  std::set<std::string> running;
  // Those that the other nodes have had time to take.
  std::set<std::string> passed_over;

  // Whether the process has yet to claim anything, so that all leases with its id are a dead one's.
  bool restarted = false;
  // False while the others may not have had the chance to renew their leases.
  bool trusts_silence = true;
};

// Whether no node is taken to be running it.
bool IsUnplaced(const ClusterView& view, const store::ChannelRecord& channel);

// In the order of their names, which is the order in which every node locks rows.
std::vector<store::ChannelRecord> ChooseChannels(const ClusterView& view);

}  // namespace transcoded::channels
