#include "codec/channel/connection.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/channel/ts_shortcut.h"
#include "codec/pipeline/track.h"
#include "codec/pipeline/video_copy.h"

namespace transcoded::channel {
namespace {

// How far a paced source may run ahead, so that one that keeps its own time is never held up.
constexpr Micros kPacingLead = std::chrono::seconds(1);
constexpr Micros kPacingStep = std::chrono::milliseconds(100);

// The channel's plan as a remuxing of one connection.
struct Remux {
  plan::Plan plan;
  // For each of its tracks, the output's.
  std::vector<int> output_tracks;
};

// The track of `source` that takes the place of `track` in `first`.
std::optional<int> Counterpart(const plan::SourceInfo& first, int track,
                               const plan::SourceInfo& source) {
  const plan::TrackKind kind = first.tracks[track].kind;
  const auto alike = [&](const plan::TrackInfo& other) {
    return other.kind == kind && other.role == plan::TrackRole::kOwn;
  };
  auto earlier = std::count_if(first.tracks.begin(), first.tracks.begin() + track, alike);
  for (int index = 0; index < std::ssize(source.tracks); ++index) {
    if (alike(source.tracks[index]) && earlier-- == 0) return index;
  }
  return std::nullopt;
}

bool CanContinue(const plan::TrackPlan& plan, const plan::TrackInfo& first,
                 const plan::TrackInfo& now) {
  if (plan.kind == plan::TrackKind::kAudio && !plan.encoder.empty()) {
    return now.decodable && now.channels > 0 && now.sample_rate > 0;
  }
  return now.codec == first.codec && now.channels == first.channels &&
         now.sample_rate == first.sample_rate && now.has_header == first.has_header;
}

// The same plan for the tracks of `source`; unset if it lacks one.
std::optional<plan::TrackPlan> Continue(plan::TrackPlan plan, const plan::SourceInfo& first,
                                        const plan::SourceInfo& source) {
  const auto replace = [&](int& track) {
    const std::optional<int> index = Counterpart(first, track, source);
    if (!index || !CanContinue(plan, first.tracks[track], source.tracks[*index])) return false;
    // Each joined track must fill the same channels again.
    if (!plan.joined.empty() && first.tracks[track].channels != source.tracks[*index].channels) {
      return false;
    }
    track = *index;
    return true;
  };
  if (!replace(plan.track) || !std::ranges::all_of(plan.joined, replace)) return std::nullopt;
  return plan;
}

absl::StatusOr<Remux> PlanRemux(const plan::Plan& plan, const plan::SourceInfo& first,
                                const plan::SourceInfo& source, plan::Notes& notes) {
  Remux remux{plan};
  remux.plan.variants.assign(1, {});
  remux.plan.tracks.clear();
  int output_track = 0;
  if (remux.plan.video) {
    if (!source.video) return Error(kBadInput, "it has no video");
    const bool copied =
        std::any_of(plan.variants.begin(), plan.variants.end(),
                    [](const plan::VariantPlan& variant) { return !variant.rendition; });
    if (copied && source.video->codec != remux.plan.video->source.codec) {
      return Error(kBadInput, "its video is in another codec, and cannot be copied");
    }
    remux.plan.video->source = *source.video;
    remux.output_tracks.push_back(output_track++);
  }
  for (const plan::TrackPlan& track : plan.tracks) {
    if (const std::optional<plan::TrackPlan> continued = Continue(track, first, source)) {
      remux.plan.tracks.push_back(*continued);
      remux.output_tracks.push_back(output_track);
    } else {
      notes.Warn(plan::Warning::kTrackDropped,
                 absl::StrCat("track ", track.track,
                              " pauses: the source came back without it, or in another format"));
    }
    ++output_track;
  }
  if (remux.output_tracks.empty()) return Error(kBadInput, "it has none of the channel's tracks");
  return remux;
}

// Stands where a file's muxer would.
class IngestWriter final : public media::OutputWriter {
 public:
  IngestWriter(const media::Demuxer& demuxer, const plan::SourceInfo& source,
               const plan::Plan& plan, const Remux& remux, IngestState& state)
      : demuxer_(demuxer),
        source_(source),
        plan_(plan),
        remux_(remux),
        state_(state),
        earlier_ends_(state.ends) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    tracks_ = headers.front();
    if (state_.channel_plan == nullptr) {
      ASSIGN_OR_RETURN(auto channel_plan,
                       ChannelPlan::Create(source_, plan_, demuxer_.format(), tracks_));
      state_.channel_plan = &state_.announce(std::move(channel_plan));
    }
    if (!remux_.plan.video) return state_.queue.Put({IngestItem::Kind::kStart});
    const AVCodecParameters& video = *tracks_.front().parameters;
    return StartVideo({video.extradata, static_cast<size_t>(video.extradata_size)});
  }

  absl::Status Write(size_t /*variant*/, int track, media::PacketPtr packet) override {
    const int output_track = remux_.output_tracks[track];
    const AVRational time_base = tracks_[track].time_base;
    const Micros time = ToMicros(packet->dts, time_base);
    const Micros end = ToMicros(packet->pts + packet->duration, time_base);
    const bool picture = remux_.plan.video && track == 0;
    if (picture) {
      past_end_ = remux_.plan.end && time >= *remux_.plan.end;
      RETURN_IF_ERROR(WatchHeaders(*packet));
    } else if (const auto earlier = earlier_ends_.find(output_track);
               earlier != earlier_ends_.end() && time < earlier->second) {
      return absl::OkStatus();
    }
    Micros& reached = state_.ends.try_emplace(output_track, end).first->second;
    reached = std::max(reached, end);
    if (state_.paced) RETURN_IF_ERROR(WaitUntil(began_ + time - kPacingLead));
    return state_.queue.Put(
        {.kind = picture ? IngestItem::Kind::kPicture : IngestItem::Kind::kAudioOrSubtitle,
         .track = output_track,
         .packet = std::move(packet),
         .time = time});
  }

  absl::Status Finish() override { return absl::OkStatus(); }
  int64_t size(size_t /*variant*/) const override { return 0; }

  bool past_end() const { return past_end_; }

 private:
  // FLV announces new parameter sets only once, and a decoder that starts later must have them.
  absl::Status WatchHeaders(const AVPacket& packet) {
    const media::Bytes headers = media::NewHeaderOf(packet);
    if (headers.empty() || std::ranges::equal(headers, headers_)) return absl::OkStatus();
    return StartVideo(headers);
  }

  absl::Status StartVideo(media::Bytes headers) {
    if (!remux_.plan.video) return absl::OkStatus();
    headers_.assign(headers.begin(), headers.end());
    auto video = std::make_shared<SourceVideo>(SourceVideo{remux_.plan.video->source});
    ASSIGN_OR_RETURN(video->parameters, media::CopyParameters(*tracks_.front().parameters));
    if (!headers.empty()) media::SetExtradata(*video->parameters, headers);
    return state_.queue.Put({.kind = IngestItem::Kind::kStart, .video = std::move(video)});
  }

  absl::Status WaitUntil(Micros instant) const {
    while (SteadyMicros() < instant) {
      RETURN_IF_ERROR(state_.tracker.Step());
      std::this_thread::sleep_for(std::min(instant - SteadyMicros(), kPacingStep));
    }
    return absl::OkStatus();
  }

  const media::Demuxer& demuxer_;
  const plan::SourceInfo& source_;
  const plan::Plan& plan_;
  const Remux& remux_;
  IngestState& state_;
  // Audio that would overlap the last connection's is left out.
  std::map<int, Micros> earlier_ends_;
  std::vector<media::TrackHeader> tracks_;
  std::vector<uint8_t> headers_;
  Micros began_ = SteadyMicros();
  bool past_end_ = false;
};

// Gives the video its steady times, and leaves it compressed.
class RelayedVideo final : public pipeline::Track {
 public:
  RelayedVideo(const pipeline::OutputContext& context, const plan::VideoPlan& video,
               const IngestWriter& writer, const LiveSource& source)
      : writer_(writer),
        source_(source),
        copy_(context, video, pipeline::VideoCopy::Headers::kLeftAsSideData),
        shortcut_(context.demuxer, video.source.track,
                  [this](const media::PacketPtr& packet) { return Relay(*packet); }) {}

  absl::Status Open() { return copy_.AddVariant(0); }
  absl::Status Process(AVPacket& packet) override {
    return shortcut_.Push(media::ClonePacket(packet));
  }
  bool IsComplete() const override { return writer_.past_end(); }
  absl::Status Finish() override { return shortcut_.Flush(); }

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

}  // namespace

absl::Status FollowConnection(media::Demuxer& demuxer, const plan::SourceInfo& source,
                              const plan::Plan& plan, IngestState& state) {
  const ChannelPlan* channel_plan = state.channel_plan;
  ASSIGN_OR_RETURN(const Remux remux,
                   PlanRemux(plan, channel_plan != nullptr ? channel_plan->source_info() : source,
                             source, state.notes));
  const Micros resume = state.ends.contains(0) ? state.ends[0] : -plan.start_offset;
  media::Timeline timeline(source.start - resume, -resume);
  auto writer = std::make_unique<IngestWriter>(demuxer, source, plan, remux, state);
  const IngestWriter& ingest_writer = *writer;
  pipeline::TaskOutput output(remux.plan, std::move(writer));
  const pipeline::OutputContext context{remux.plan, state.limits,  demuxer,    timeline,
                                        output,     state.tracker, state.notes};
  pipeline::Tracks tracks;
  if (const std::optional<plan::VideoPlan>& video = remux.plan.video) {
    if (plan.start_offset > Micros(0) && video->source.has_timestamps) {
      RETURN_IF_ERROR(demuxer.SeekBefore(video->source.track, plan.origin));
    }
    auto relayed = std::make_unique<RelayedVideo>(context, *video, ingest_writer, state.source);
    RETURN_IF_ERROR(relayed->Open());
    tracks.emplace(video->source.track, std::move(relayed));
  }
  RETURN_IF_ERROR(pipeline::OpenAudioAndSubtitles(context, tracks));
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
