#include "server/channel/channel_events.h"

#include <google/protobuf/util/time_util.h>

#include <set>

#include "server/common/codec_proto/to_proto.h"
#include "server/common/control/failure.h"

namespace transcoded::channel {

transcode::worker::Inspection PlansOf(const ChannelPlan& channel_plan) {
  const plan::ChannelLayout& layout = channel_plan.layout();
  transcode::worker::Inspection plans;
  std::set<int> listed;
  for (const plan::ChannelLayout::Output& output : layout.outputs) {
    transcode::worker::PlanSummary& summary = *plans.add_plans() =
        codec_proto::SummaryOf(channel_plan.source_info(), output.plan, std::nullopt);
    for (int variant = summary.encodes_size() - 1; variant >= 0; --variant) {
      if (!listed.insert(output.encodes[variant]).second)
        summary.mutable_encodes()->DeleteSubrange(variant, 1);
    }
    summary.set_audio_encodes(0);
  }
  plans.mutable_plans(0)->set_audio_encodes(static_cast<int>(
      std::ranges::count_if(layout.ingest.tracks, [](const plan::TrackPlan& track) {
        return track.kind == plan::TrackKind::kAudio && !track.encoder.empty();
      })));
  return plans;
}

transcode::v1::ChannelStatus StatusOf(const LiveChannel& channel, const ChannelEnds& ends) {
  using transcode::v1::ChannelOutput;
  using transcode::v1::ChannelSource;
  const LiveChannel::Statistics statistics = channel.statistics();
  transcode::v1::ChannelStatus status;
  status.set_frames(statistics.frames);
  status.set_dropped_frames(statistics.dropped_frames);
  *status.mutable_position() =
      google::protobuf::util::TimeUtil::MicrosecondsToDuration(statistics.position.count());
  status.set_slate(statistics.on_air == Switcher::kSlate);
  if (const ChannelPlan* channel_plan = channel.channel_plan())
    status.set_encodes(static_cast<int>(channel_plan->layout().encodes.size()));
  for (const std::string& note : statistics.notes.lines())
    status.add_notes(control::ValidUtf8(note));

  for (int number = 0; number < std::ssize(statistics.sources); ++number) {
    const Ingest::Statistics& ingest = statistics.sources[number];
    ChannelSource& source = *status.add_sources();
    // A source is not on air for anyone until its channel has been placed.
    source.set_state(statistics.on_air == number && statistics.position > Micros(0)
                         ? ChannelSource::ON_AIR
                     : ingest.connected ? ChannelSource::STANDBY
                                        : ChannelSource::DISCONNECTED);
    source.set_format(ingest.format);
    source.set_bytes(ingest.bytes);
    source.set_connections(ingest.connections);
    source.set_error(control::ValidUtf8(ends.options().feeds[number].source.trouble()));
    if (statistics.on_air == number && statistics.lacks_video)
      source.set_error("its video has stopped, though its audio goes on");
  }
  for (const std::unique_ptr<StoredOutput>& stored : ends.stored_outputs()) {
    const OutputMonitor::Health health = stored->health();
    ChannelOutput& output = *status.add_outputs();
    output.set_state(health.writing         ? ChannelOutput::WRITING
                     : health.error.empty() ? ChannelOutput::WAITING
                                            : ChannelOutput::RETRYING);
    output.set_bytes(health.bytes);
    output.set_failures(health.failures);
    output.set_error(control::ValidUtf8(health.error));
    output.set_file_name(control::ValidUtf8(health.file_name));
  }
  return status;
}

}  // namespace transcoded::channel
