#pragma once

#include <string>
#include <vector>

#include "server/daemon/store/job_record.h"

namespace transcoded::store {

// What clients want of a channel. It is stored. kStop becomes kStopped once a node has closed the
// channel's outputs.
enum class ChannelGoal { kRun = 1, kStop, kStopped };

// Something that only one stored channel may use.
struct ChannelResource {
  std::string key;
  bool per_node = false;  // Channels with different homes may each have it.
  std::string label;      // For the refusal. It is not stored.
};

struct NewChannel {
  std::string name;
  std::string id;
  std::string owner;
  std::string spec;
  int spec_revision = 0;
  std::string home;
  std::vector<ChannelResource> resources;
};

// Zero is no limit.
struct ChannelLimits {
  int stored = 0;
  // These two count the channels that should run.
  int of_owner = 0;
  int of_home = 0;
};

struct ChannelRecord {
  std::string name;
  std::string id;  // Tells it from a deleted channel of the same name.
  std::string owner;
  int spec_revision = 0;  // What a node must know to run it.
  std::string home;       // The id of the only node that may run it, or empty.
  ChannelGoal goal = ChannelGoal::kRun;
  int attempt = 0;
  std::string holder;   // The id of the node that has claimed it, or empty.
  std::string node;     // That node's name.
  bool lapsed = false;  // The holder's lease has run out.
  int restarts = 0;
  Millis created_at{};
  Millis changed_at{};  // When its goal or its holder last changed.
  std::string spec;
  std::string report;  // The latest of its present or last holder.
};

// The right to run a channel. Each claim has a higher attempt, which voids the leases before it.
struct ChannelLease {
  std::string name;
  std::string id;
  int attempt = 0;

  bool operator==(const ChannelLease&) const = default;
};

inline ChannelLease LeaseOf(const ChannelRecord& channel) {
  return {channel.name, channel.id, channel.attempt};
}

struct ChannelReport {
  ChannelLease lease;
  int restarts = 0;
  std::string report;
};

// A daemon, as far as channels are concerned.
struct ChannelNode {
  std::string id;     // It outlasts the process.
  std::string name;   // That of the process. It is not stored with the node.
  std::string place;  // Its host and its state folder.
  int capacity = 0;   // It takes channels that have no home until it runs this many.
};

}  // namespace transcoded::store
