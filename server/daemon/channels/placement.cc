#include "server/daemon/channels/placement.h"

#include <algorithm>

#include "base/spec_revision.h"

namespace transcoded::channels {
namespace {

// Left by this node's last process, or by a run that this one has abandoned. The name keeps two
// nodes from fighting if one's state folder is a copy of the other's.
bool IsOwnLeftover(const ClusterView& view, const store::ChannelRecord& channel) {
  return channel.holder == view.self.id && !view.running.contains(channel.name) &&
         (view.restarted || channel.node == view.self.name);
}

bool IsPeer(const ClusterView& view, const std::string& id) {
  return std::ranges::find(view.peers, id, &store::ChannelNode::id) != view.peers.end();
}

// How many channels this node should have, if the waiting ones went to the nodes with the fewest.
int FairShare(const ClusterView& view, int own_load, int waiting) {
  struct Load {
    int channels;
    int capacity;
  };
  std::vector<Load> loads{{own_load, view.self.capacity}};
  for (const store::ChannelNode& peer : view.peers) {
    const auto held = std::ranges::count(view.channels, peer.id, &store::ChannelRecord::holder);
    loads.push_back({static_cast<int>(held), peer.capacity});
  }
  int level = 0;
  while (waiting > 0 && level < view.self.capacity) {
    ++level;
    for (const Load& load : loads) {
      if (load.channels < level && level <= load.capacity) --waiting;
    }
  }
  return level;
}

}  // namespace

bool IsUnplaced(const ClusterView& view, const store::ChannelRecord& channel) {
  if (view.running.contains(channel.name)) return false;
  return channel.holder.empty() || IsOwnLeftover(view, channel) ||
         (channel.lapsed && view.trusts_silence);
}

std::vector<store::ChannelRecord> ChooseChannels(const ClusterView& view) {
  std::vector<store::ChannelRecord> chosen;
  std::vector<store::ChannelRecord> tied;
  std::vector<store::ChannelRecord> own;
  std::vector<store::ChannelRecord> movable;
  for (const store::ChannelRecord& channel : view.channels) {
    if (!IsUnplaced(view, channel) || channel.spec_revision > kSpecRevision) continue;
    const bool at_home = channel.home == view.self.id;
    if (channel.goal == store::ChannelGoal::kStop) {
      // Closing playlists is brief, and needs neither the listener nor the device.
      if (at_home || channel.home.empty() || (view.trusts_silence && !IsPeer(view, channel.home))) {
        chosen.push_back(channel);
      }
    } else if (at_home) {
      tied.push_back(channel);
    } else if (channel.home.empty()) {
      (IsOwnLeftover(view, channel) ? own : movable).push_back(channel);
    }
  }
  int load = static_cast<int>(view.running.size());
  const auto take = [&](const store::ChannelRecord& channel, int limit) {
    if (load >= limit) return;
    chosen.push_back(channel);
    ++load;
  };
  for (const store::ChannelRecord& channel : tied) take(channel, view.max_channels);
  for (const store::ChannelRecord& channel : own) take(channel, view.self.capacity);
  const int share = FairShare(view, load, static_cast<int>(movable.size()));
  for (const store::ChannelRecord& channel : movable) {
    take(channel, view.passed_over.contains(channel.name) ? view.self.capacity : share);
  }
  std::ranges::sort(chosen, {}, &store::ChannelRecord::name);
  return chosen;
}

}  // namespace transcoded::channels
