#include "codec/channel/connection.h"

#include <algorithm>
#include <thread>

#include "base/status_macros.h"
#include "codec/channel/remux_plan.h"
#include "codec/channel/ts_shortcut.h"
#include "codec/media/bit_reader.h"
#include "codec/pipeline/track.h"
#include "codec/pipeline/video_copy.h"
#include "codec/plan/container.h"

namespace transcoded::channel {
namespace {

// How far a paced source may run ahead, so that one that keeps its own time is never held up.
constexpr Micros kPacingLead = std::chrono::seconds(1);
constexpr Micros kPacingStep = std::chrono::milliseconds(100);

// The AudioSpecificConfig that an ADTS header stands for. Empty for any other packet.
std::vector<uint8_t> AacHeaderOf(const AVPacket& packet) {
  media::BitReader bits(media::BytesOf(packet));
  if (bits.Read(12) != 0xFFF) return {};
  bits.Skip(4);
  const uint32_t object_type = bits.Read(2) + 1;
  const uint32_t frequency = bits.Read(4);
  bits.Skip(1);
  const uint32_t config = object_type << 11 | frequency << 7 | bits.Read(3) << 3;
  return {static_cast<uint8_t>(config >> 8), static_cast<uint8_t>(config)};
}

// Stands where a file's muxer would.
class IngestWriter final : public media::OutputWriter {
 public:
  IngestWriter(media::Demuxer& demuxer, const plan::SourceInfo& source,
               const plan::ChannelLayout& layout, const Remux& remux, IngestState& state)
      : demuxer_(demuxer), source_(source), layout_(layout), remux_(remux), state_(state) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    tracks_ = headers.front();
    if (state_.switcher.channel_plan() == nullptr) RETURN_IF_ERROR(Announce());
    if (!remux_.plan.video) return Put({IngestItem::Kind::kStart});
    const media::Bytes first = media::HeaderOf(*tracks_.front().parameters);
    if (state_.video_header.empty()) state_.video_header.assign(first.begin(), first.end());
    return StartVideo();
  }

  absl::Status Write(size_t /*variant*/, int track, media::PacketPtr packet) override {
    const Micros time = ToMicros(packet->dts, tracks_[track].time_base);
    const bool picture = remux_.plan.video && track == 0;
    if (picture) {
      past_end_ = remux_.plan.end && time >= *remux_.plan.end;
      RETURN_IF_ERROR(WatchHeaders(*packet));
    }
    if (state_.paced) RETURN_IF_ERROR(WaitUntil(began_ + time - kPacingLead));
    return Put({.kind = picture ? IngestItem::Kind::kPicture : IngestItem::Kind::kAudioOrSubtitle,
                .track = remux_.channel_tracks[track],
                .packet = std::move(packet),
                .time = time});
  }

  absl::Status Finish() override { return absl::OkStatus(); }
  int64_t size(size_t /*variant*/) const override { return 0; }

  bool past_end() const { return past_end_; }

 private:
  absl::Status Put(IngestItem item) { return state_.switcher.Put(state_.number, std::move(item)); }

  absl::Status Announce() {
    std::vector<media::TrackHeader> tracks = tracks_;
    std::vector<media::ParametersPtr> completed;
    for (media::TrackHeader& track : tracks) {
      // Copied AAC from a transport stream otherwise brings its header with its first packet only.
      if (!state_.needs_headers || !plan::RulesOf(remux_.plan.container).global_header ||
          track.parameters->codec_id != AV_CODEC_ID_AAC || track.parameters->extradata_size > 0) {
        continue;
      }
      ASSIGN_OR_RETURN(const AVPacket* first, demuxer_.PeekKeyframe(track.source->index));
      if (first == nullptr) continue;
      ASSIGN_OR_RETURN(completed.emplace_back(), media::CopyParameters(*track.parameters));
      media::SetExtradata(*completed.back(), AacHeaderOf(*first));
      track.parameters = completed.back().get();
    }
    ASSIGN_OR_RETURN(auto channel_plan,
                     ChannelPlan::Create(source_, layout_, demuxer_.format(), tracks));
    return state_.switcher.Announce(state_.number, std::move(channel_plan));
  }

  // FLV announces new parameter sets only once, and a decoder that starts later must have them.
  absl::Status WatchHeaders(const AVPacket& packet) {
    const media::Bytes headers = media::NewHeaderOf(packet);
    if (headers.empty() || std::ranges::equal(headers, state_.video_header))
      return absl::OkStatus();
    state_.video_header.assign(headers.begin(), headers.end());
    return StartVideo();
  }

  absl::Status StartVideo() {
    if (!remux_.plan.video) return absl::OkStatus();
    auto video = std::make_shared<SourceVideo>(SourceVideo{remux_.plan.video->source});
    ASSIGN_OR_RETURN(video->parameters, media::CopyParameters(*tracks_.front().parameters));
    if (!state_.video_header.empty()) media::SetExtradata(*video->parameters, state_.video_header);
    return Put({.kind = IngestItem::Kind::kStart, .video = std::move(video)});
  }

  absl::Status WaitUntil(Micros instant) const {
    while (SteadyMicros() < instant) {
      RETURN_IF_ERROR(state_.tracker.Step());
      std::this_thread::sleep_for(std::min(instant - SteadyMicros(), kPacingStep));
    }
    return absl::OkStatus();
  }

  media::Demuxer& demuxer_;
  const plan::SourceInfo& source_;
  const plan::ChannelLayout& layout_;
  const Remux& remux_;
  IngestState& state_;
  std::vector<media::TrackHeader> tracks_;
  Micros began_ = SteadyMicros();
  bool past_end_ = false;
};

// Gives the video its steady times, and leaves it compressed.
class RelayedVideo final : public pipeline::Track {
 public:
  RelayedVideo(const pipeline::OutputContext& context, media::Demuxer& demuxer,
               const plan::VideoPlan& video, const IngestWriter& writer, const LiveSource& source)
      : writer_(writer),
        source_(source),
        copy_(context, demuxer, video, pipeline::VideoCopy::Headers::kLeftAsSideData),
        shortcut_(demuxer, video.source.track,
                  [this](const media::PacketPtr& packet) { return Relay(*packet); }) {}

  absl::Status Open() { return copy_.AddVariant(0); }
  absl::Status Process(AVPacket& packet) override {
    return shortcut_.Push(media::ClonePacket(packet));
  }
  bool IsComplete() const override { return writer_.past_end(); }
  absl::Status Finish() override {
    RETURN_IF_ERROR(shortcut_.Flush());
    return IsComplete() ? absl::OkStatus() : copy_.Flush();
  }

 private:
  // The picture that was being read when the source was told to finish is only half there.
  absl::Status Relay(const AVPacket& packet) {
    return IsComplete() || source_.finished() ? absl::OkStatus() : copy_.Copy(packet);
  }

  const IngestWriter& writer_;
  const LiveSource& source_;
  pipeline::VideoCopy copy_;
  TsShortcut shortcut_;
};

// Reads a track of SCTE-35 messages.
class CueTrack final : public pipeline::Track {
 public:
  CueTrack(const media::Timeline& timeline, IngestState& state)
      : timeline_(timeline), state_(state) {}

  absl::Status Process(AVPacket& packet) override {
    if (auto message = media::ReadSpliceMessage(media::BytesOf(packet))) {
      state_.switcher.AddCue(state_.number, *std::move(message),
                             timeline_.frontier.value_or(timeline_.beginning), timeline_.offset);
    }
    return absl::OkStatus();
  }
  bool IsComplete() const override { return true; }
  absl::Status Finish() override { return absl::OkStatus(); }

 private:
  const media::Timeline& timeline_;
  IngestState& state_;
};

bool HasPackage(const plan::ChannelLayout& layout) {
  return std::ranges::any_of(layout.outputs, [](const plan::ChannelLayout::Output& output) {
    return output.plan.package.has_value();
  });
}

}  // namespace

absl::Status FollowConnection(media::Demuxer& demuxer, const plan::SourceInfo& source,
                              const plan::ChannelLayout& layout, std::optional<Micros> resume,
                              IngestState& state) {
  const plan::Plan& plan = layout.ingest;
  const ChannelPlan* channel_plan = state.switcher.channel_plan();
  ASSIGN_OR_RETURN(const Remux remux,
                   PlanRemux(layout, channel_plan != nullptr ? channel_plan->source_info() : source,
                             source, state.notes));
  const Micros start = resume.value_or(-plan.start_offset);
  media::Timeline timeline(source.start - start, -start);
  auto writer = std::make_unique<IngestWriter>(demuxer, source, layout, remux, state);
  const IngestWriter& ingest_writer = *writer;
  pipeline::TaskOutput output(remux.plan, std::move(writer));
  const pipeline::OutputContext context{remux.plan, state.limits,  demuxer,    timeline,
                                        output,     state.tracker, state.notes};
  pipeline::Tracks tracks;
  if (const std::optional<plan::VideoPlan>& video = remux.plan.video) {
    if (plan.start_offset > Micros(0) && video->source.has_timestamps) {
      RETURN_IF_ERROR(demuxer.SeekBefore(video->source.track, plan.origin));
    }
    auto relayed =
        std::make_unique<RelayedVideo>(context, demuxer, *video, ingest_writer, state.source);
    RETURN_IF_ERROR(relayed->Open());
    tracks.emplace(video->source.track, std::move(relayed));
  }
  RETURN_IF_ERROR(pipeline::OpenAudioAndSubtitles(context, tracks));
  for (int track = 0; HasPackage(layout) && track < std::ssize(source.tracks); ++track) {
    if (source.tracks[track].codec == "scte_35" &&
        source.tracks[track].role == plan::TrackRole::kOwn)
      tracks.emplace(track, std::make_unique<CueTrack>(timeline, state));
  }
  RETURN_IF_ERROR(pipeline::RunTracks({&context, 1}, demuxer, tracks));

  if (timeline.leaps > 0) {
    state.notes.Warn(plan::Warning::kTimestampsRepaired,
                     "the input's clock leaps; the output's runs steadily");
  } else if (demuxer.saw_damage() && !state.source.finished()) {
    state.notes.Warn(plan::Warning::kInputDamaged,
                     "the input is damaged in places; what could be read was kept");
  }
  return absl::OkStatus();
}

}  // namespace transcoded::channel
