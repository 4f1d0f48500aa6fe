#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/store/channel_record.h"
#include "server/daemon/store/database.h"

namespace transcoded::store {

// The stored channels of one daemon or of a cluster. Every change is on disk when its call returns.
// Thread-safe.
class ChannelStore {
 public:
  // The database must have been migrated, and outlive it.
  explicit ChannelStore(Database& database) : database_(database) {}

  // Whether other daemons may be using it.
  bool shared() const { return database_.dialect() == Database::Dialect::kPostgres; }

  // For clients.

  // Returns the channel that has the name already, if there is one, and stores nothing. Fails with
  // OUTPUT_BUSY if another channel has one of its resources, and names that channel to its owner.
  absl::StatusOr<ChannelRecord> Create(const NewChannel& channel, const ChannelLimits& limits);
  absl::StatusOr<ChannelRecord> Get(const std::string& name);
  // In the order of their names, from the first one after `after`.
  absl::StatusOr<std::vector<ChannelRecord>> List(const std::optional<std::string>& owner,
                                                  const std::string& after, int limit);
  // Each leaves alone a channel that has that goal already, or that has been deleted.
  absl::Status Stop(const ChannelRecord& channel);
  absl::Status Start(const ChannelRecord& channel, const ChannelLimits& limits);
  // Returns false, and does nothing, unless the channel is stopped.
  absl::StatusOr<bool> Delete(const ChannelRecord& channel);

  // For nodes. A lease that has run out is held until another claim voids it.

  // Keeps the node alive for `term`, and returns the ids and capacities of all that are.
  absl::StatusOr<std::vector<ChannelNode>> Heartbeat(const ChannelNode& node, Millis term);
  // Makes the node the home of the channels whose home was in the same place and is dead. Returns
  // how many there were.
  absl::StatusOr<int> Adopt(const ChannelNode& node);
  // Forgets the nodes that have been dead for `age`, and are no channel's home.
  absl::Status ForgetNodes(Millis age);

  // Those that are not stopped, in the order of their names, without specs and reports.
  absl::StatusOr<std::vector<ChannelRecord>> ListActive();
  // Returns those that it got: the ones that nobody has claimed since they were listed, and that
  // are free, lapsed or this node's own. Taking one from its holder counts as a restart.
  absl::StatusOr<std::vector<ChannelRecord>> Claim(const std::vector<ChannelRecord>& channels,
                                                   const ChannelNode& node, Millis term);
  // Returns whether each lease was still held.
  absl::StatusOr<std::vector<bool>> Renew(const std::vector<ChannelReport>& reports, Millis term);
  // Gives up the lease, if it is still held. With `closed`, a channel that is to stop is stopped,
  // and the result says whether that happened.
  absl::StatusOr<bool> Release(const ChannelReport& last, bool closed);

 private:
  // A transaction that a full disk should not prevent. `body` may run more than once.
  absl::Status TransactUrgently(const std::function<absl::Status(SqlSession&)>& body);

  Database& database_;
};

absl::Status NoSuchChannel(const std::string& name);

}  // namespace transcoded::store
