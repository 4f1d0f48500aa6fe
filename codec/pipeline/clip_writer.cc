#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "base/name_pattern.h"
#include "base/status_macros.h"
#include "codec/chain/shot_marker.h"
#include "codec/pipeline/output_writer.h"

namespace transcoded::pipeline {
namespace {

// A decoder needs the packet or two before the first audio that it is to play.
constexpr Micros kClipPreroll = std::chrono::milliseconds(50);
// A track that has ended is waited for until the others have this much.
constexpr int64_t kMostHeldBytes = 64 << 20;

// Puts the tracks in order of time, and begins a file at the first track's first keyframe in each
// interval, or at each shot. Every clip's clock starts at zero.
class ClipWriter final : public media::OutputWriter {
 public:
  ClipWriter(const plan::Plan& plan, media::Destination& destination, const AVFormatContext& source)
      : plan_(plan),
        destination_(destination),
        source_(source),
        names_(NamePattern::Parse(plan.variants.front().file_name).value()) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    headers_ = headers.front();
    tracks_.resize(headers_.size());
    for (size_t track = 0; track < tracks_.size(); ++track) {
      ASSIGN_OR_RETURN(tracks_[track].parameters,
                       media::CopyParameters(*headers_[track].parameters));
      headers_[track].parameters = tracks_[track].parameters.get();
      RETURN_IF_ERROR(media::CopyStream(*headers_[track].source, *sources_));
      headers_[track].source = sources_->streams[track];
    }
    return BeginClip(Micros(0));
  }

  absl::Status Write(size_t /*variant*/, int track, media::PacketPtr packet) override {
    held_bytes_ += CostOf(*packet);
    tracks_[track].held.push_back(std::move(packet));
    const auto has_some = [](const ClipTrack& one) { return !one.held.empty(); };
    while (std::ranges::all_of(tracks_, has_some) || held_bytes_ > kMostHeldBytes)
      RETURN_IF_ERROR(TakeEarliest());
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    while (held_bytes_ > 0) RETURN_IF_ERROR(TakeEarliest());
    return EndClip();
  }

  int64_t size(size_t /*variant*/) const override { return bytes_; }
  std::vector<TimeRange> clips() const override { return clips_; }

 private:
  struct ClipTrack {
    media::ParametersPtr parameters;
    std::deque<media::PacketPtr> held;
    // The audio that was written last.
    std::deque<media::PacketPtr> recent;
  };

  static int64_t CostOf(const AVPacket& packet) { return packet.size + 512; }
  bool IsVideo(int track) const { return track == 0 && plan_.video; }
  Micros TimeOf(int track, int64_t ticks) const {
    return ToMicros(ticks, headers_[track].time_base);
  }

  bool BeginsClip(int track, const AVPacket& packet) const {
    if (track != 0 || !has_lead_) return false;
    if (!plan_.clip_duration) return (packet.flags & chain::kPacketBeginsShot) != 0;
    return (media::IsKeyframe(packet) || !plan_.video) &&
           IntervalAt(TimeOf(0, packet.pts), *plan_.clip_duration) >
               IntervalAt(clips_.back().start, *plan_.clip_duration);
  }

  // A cut waits for all the audio that comes before it is shown.
  Micros TurnOf(int track) const {
    if (tracks_[track].held.empty()) return Micros::max();
    const AVPacket& next = *tracks_[track].held.front();
    return TimeOf(track, BeginsClip(track, next) ? next.pts : next.dts);
  }

  absl::Status TakeEarliest() {
    int track = 0;
    for (int other = 1; other < std::ssize(tracks_); ++other) {
      if (TurnOf(other) < TurnOf(track)) track = other;
    }
    ClipTrack& state = tracks_[track];
    media::PacketPtr packet = std::move(state.held.front());
    state.held.pop_front();
    held_bytes_ -= CostOf(*packet);
    const Micros time = TimeOf(track, packet->pts);
    if (BeginsClip(track, *packet)) {
      clips_.back().end = time;
      RETURN_IF_ERROR(EndClip());
      RETURN_IF_ERROR(BeginClip(time));
    }
    if (clips_.size() > 1 &&
        time < clips_.back().start - (IsVideo(track) ? Micros(0) : kClipPreroll)) {
      return Error(
          kInvalidSpec,
          IsVideo(track)
              ? "the video's GOPs are open, so a copy cannot be cut into clips: choose a codec"
              : "the audio is stored too far from its video to be cut into clips");
    }
    has_lead_ = has_lead_ || track == 0;
    clips_.back().end = std::max(clips_.back().end, TimeOf(track, packet->pts + packet->duration));
    // Only the first packet tells how some AAC is configured, and every clip must know.
    if (const media::Bytes header = media::NewHeaderOf(*packet); !header.empty() && !IsVideo(track))
      media::SetExtradata(*state.parameters, header);
    if (!IsVideo(track) && plan_.container != plan::Container::kWav) {
      state.recent.push_back(media::ClonePacket(*packet));
      while (state.recent.size() > 1 && TimeOf(track, state.recent[1]->pts) < time - kClipPreroll)
        state.recent.pop_front();
    }
    return WriteToClip(track, std::move(packet));
  }

  absl::Status WriteToClip(int track, media::PacketPtr packet) {
    const int64_t start = ToTicks(clips_.back().start, headers_[track].time_base);
    packet->pts -= start;
    packet->dts -= start;
    packet->flags &= ~chain::kPacketBeginsShot;
    return muxer_->Write(track, std::move(packet));
  }

  absl::Status BeginClip(Micros start) {
    if (clips_.size() == plan::kMostClips)
      return Error(kInvalidSpec, absl::StrCat("clips cannot be more than ", plan::kMostClips));
    clips_.push_back({start, start});
    ASSIGN_OR_RETURN(std::unique_ptr<media::ByteSink> sink,
                     destination_.Create(names_.Name(std::ssize(clips_))));
    ASSIGN_OR_RETURN(muxer_, media::Muxer::Open(std::move(sink), plan_, plan_.variants.front(),
                                                source_, headers_));
    for (int track = 0; track < std::ssize(tracks_); ++track) {
      for (media::PacketPtr& packet : std::exchange(tracks_[track].recent, {})) {
        if (TimeOf(track, packet->pts + packet->duration) > start - kClipPreroll)
          RETURN_IF_ERROR(WriteToClip(track, std::move(packet)));
      }
    }
    return absl::OkStatus();
  }

  absl::Status EndClip() {
    RETURN_IF_ERROR(muxer_->Finish());
    bytes_ += muxer_->size();
    return absl::OkStatus();
  }

  const plan::Plan& plan_;
  media::Destination& destination_;
  const AVFormatContext& source_;
  NamePattern names_;
  std::vector<media::TrackHeader> headers_;
  media::MuxerContextPtr sources_{media::Allocated(avformat_alloc_context())};
  std::vector<ClipTrack> tracks_;
  int64_t held_bytes_ = 0;
  // The first track has begun. The first clip lasts at least until then.
  bool has_lead_ = false;
  std::vector<TimeRange> clips_;
  std::unique_ptr<media::Muxer> muxer_;
  int64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<media::OutputWriter> MakeClipWriter(const plan::Plan& plan,
                                                    media::Destination& destination,
                                                    const AVFormatContext& source) {
  return std::make_unique<ClipWriter>(plan, destination, source);
}

}  // namespace transcoded::pipeline
