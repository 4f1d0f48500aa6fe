#include "server/daemon/channels/channel_message.h"

#include <google/protobuf/util/time_util.h>

#include "base/errors.h"
#include "server/common/control/failure.h"
#include "server/daemon/jobs/channel_run.h"

namespace transcoded::channels {
namespace {

google::protobuf::Timestamp ToTimestamp(store::Millis at) {
  return google::protobuf::util::TimeUtil::MillisecondsToTimestamp(at.count());
}

v1::Channel ParseReport(const store::ChannelRecord& record) {
  v1::Channel report;
  if (!report.ParseFromString(record.report)) report.Clear();
  report.set_restarts(record.restarts);
  return report;
}

// The store knows of a client's order before the node does, and so has the last word.
v1::Channel::State StateUnder(store::ChannelGoal goal, v1::Channel::State reported) {
  if (goal == store::ChannelGoal::kStopped) return v1::Channel::STOPPED;
  if (goal == store::ChannelGoal::kStop) return v1::Channel::STOPPING;
  const bool runs = reported > v1::Channel::STARTING && reported < v1::Channel::STOPPING;
  return runs ? reported : v1::Channel::STARTING;
}

}  // namespace

absl::StatusOr<v1::ChannelSpec> SpecOf(const store::ChannelRecord& record) {
  v1::ChannelSpec spec;
  if (spec.ParseFromString(record.spec)) return spec;
  return Error(kInternal, "the channel " + record.name + " is damaged in the job database");
}

v1::Channel ToChannelMessage(const store::ChannelRecord& record,
                             const std::optional<v1::Channel>& run) {
  v1::Channel channel = run.value_or(v1::Channel());
  if (run) {
    channel.set_node(control::ValidUtf8(record.node));
  } else {
    channel.set_restarts(record.restarts);
    const v1::Channel last = ParseReport(record);
    if (last.has_error()) *channel.mutable_error() = last.error();
  }
  if (const auto state = StateUnder(record.goal, channel.state()); state != channel.state()) {
    channel.set_state(state);
    *channel.mutable_state_time() = ToTimestamp(record.changed_at);
  }
  channel.set_name(record.name);
  channel.set_owner(control::ValidUtf8(record.owner));
  *channel.mutable_create_time() = ToTimestamp(record.created_at);
  // A damaged one fails when it is run. It must still be seen, stopped and deleted.
  if (const absl::StatusOr<v1::ChannelSpec> spec = SpecOf(record); spec.ok()) {
    *channel.mutable_spec() = jobs::Redacted(*spec);
  }
  return channel;
}

std::optional<v1::Channel> ReportedRun(const store::ChannelRecord& record) {
  if (record.holder.empty() || record.lapsed) return std::nullopt;
  return ParseReport(record);
}

}  // namespace transcoded::channels
