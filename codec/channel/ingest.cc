#include "codec/channel/ingest.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "codec/channel/remux_plan.h"
#include "codec/media/probe.h"

namespace transcoded::channel {
namespace {

// One look covers 3 MiB, and a broadcast is joined anywhere in its GOP.
constexpr int kMostLooksForAKeyframe = 16;
constexpr Micros kNearlyDone = std::chrono::milliseconds(100);
constexpr Micros kPauseAfterRefusal = std::chrono::milliseconds(500);

std::string DescribeFormat(const plan::SourceInfo& source) {
  std::vector<std::string> tracks;
  if (const std::optional<plan::VideoInfo>& video = source.video) {
    tracks.push_back(absl::StrFormat("%s %dx%d %.4g fps", video->codec, video->shape.size.width,
                                     video->shape.size.height, av_q2d(video->frame_rate)));
  }
  for (const plan::TrackInfo& track : source.tracks) {
    if (track.kind == plan::TrackKind::kAudio && track.role == plan::TrackRole::kOwn)
      tracks.push_back(absl::StrCat(track.codec, " ", track.channels, " ch"));
  }
  return absl::StrJoin(tracks, ", ");
}

// The track that a connection can begin with: the video, or else the first audio.
int LeadingTrack(const plan::SourceInfo& source) {
  if (source.video) return source.video->track;
  const auto leads = [](const plan::TrackInfo& track) {
    return track.kind == plan::TrackKind::kAudio && track.role == plan::TrackRole::kOwn;
  };
  return static_cast<int>(std::ranges::find_if(source.tracks, leads) - source.tracks.begin());
}

}  // namespace

// Ends early when the source is told to finish, and tells how it went.
class Ingest::WatchedBytes final : public media::ByteSource {
 public:
  WatchedBytes(std::unique_ptr<media::ByteSource> bytes, const LiveSource& source,
               std::atomic<int64_t>& total)
      : bytes_(std::move(bytes)), source_(source), total_(total) {}

  std::optional<int64_t> size() const override { return bytes_->size(); }

  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override {
    ASSIGN_OR_RETURN(const size_t count,
                     source_.finished() ? size_t{0} : bytes_->Read(offset, buffer));
    ended_ = count == 0;
    total_ += static_cast<int64_t>(count);
    if (!began_) began_ = SteadyMicros();
    return count;
  }

  bool ended() const { return ended_; }
  // When the first byte came.
  Micros began() const { return began_.value_or(SteadyMicros()); }

 private:
  std::unique_ptr<media::ByteSource> bytes_;
  const LiveSource& source_;
  std::atomic<int64_t>& total_;
  bool ended_ = false;
  std::optional<Micros> began_;
};

struct Ingest::Opened {
  std::unique_ptr<media::Demuxer> demuxer;
  plan::SourceInfo source;
  // When the packet at the source's `start` arrived.
  Micros arrived{0};
};

absl::StatusOr<Ingest::Opened> Ingest::Open(WatchedBytes& bytes) const {
  const LiveSource& source = state_.source;
  for (int looks = 1;; ++looks) {
    const Micros looked = SteadyMicros();
    ASSIGN_OR_RETURN(auto demuxer,
                     media::Demuxer::Open(bytes, state_.limits, media::Demuxer::Probing::kThorough,
                                          requests_.front().program));
    absl::StatusOr<plan::SourceInfo> info = media::Probe(*demuxer, state_.limits);
    if (Is(info.status(), kBadInput) && source.delivery() == Delivery::kBroadcast &&
        !bytes.ended() && looks < kMostLooksForAKeyframe) {
      continue;
    }
    RETURN_IF_ERROR(info.status());
    const Micros first = info->start;
    // What comes before the first keyframe cannot be shown.
    if (source.reconnects() && info->video) {
      ASSIGN_OR_RETURN(const AVPacket* keyframe, demuxer->PeekKeyframe(info->video->track));
      if (keyframe != nullptr && keyframe->pts != AV_NOPTS_VALUE) {
        info->start = ToMicros(keyframe->pts, info->video->time_base);
      }
    }
    const Micros began = std::max(looked, bytes.began());
    const Micros arrived = std::clamp(began + (info->start - first), began, SteadyMicros());
    return Opened{std::move(demuxer), *std::move(info), arrived};
  }
}

// Before the source takes the place of another.
absl::Status Ingest::CheckFits(const plan::SourceInfo& source) {
  const ChannelPlan* channel_plan = state_.switcher.channel_plan();
  if (channel_plan == nullptr) return absl::OkStatus();
  const plan::SourceInfo& first = channel_plan->source_info();
  RETURN_IF_ERROR(PlanRemux(channel_plan->layout(), first, source, state_.notes).status());
  const auto is_audio = [](const plan::TrackInfo& track) {
    return track.kind == plan::TrackKind::kAudio;
  };
  const bool has_more = (std::ranges::any_of(source.tracks, is_audio) &&
                         std::ranges::none_of(first.tracks, is_audio)) ||
                        (source.video && (!first.video || source.video->shape.size.height >
                                                              first.video->shape.size.height));
  if (persists_ && has_more) {
    state_.notes.Add(absl::StrCat("the outputs were planned for ", DescribeFormat(first),
                                  ", and now there is ", DescribeFormat(source),
                                  "; stop and start the channel to plan them again"));
  }
  return absl::OkStatus();
}

absl::Status Ingest::Follow(WatchedBytes& bytes) {
  ASSIGN_OR_RETURN(Opened opened, Open(bytes));
  state_.video_header.clear();
  RETURN_IF_ERROR(CheckFits(opened.source));
  state_.source.SetTrouble(absl::OkStatus());
  if (const MutexLock lock(mutex_); true) {
    ++statistics_.connections;
    statistics_.format = DescribeFormat(opened.source);
  }
  Publish(/*connected=*/true);
  ASSIGN_OR_RETURN(std::optional<Switcher::Turn> turn,
                   state_.switcher.Request(state_.number, bytes.began(), opened.arrived));
  for (Micros connected = bytes.began();; connected = SteadyMicros(), turn.reset()) {
    if (!turn) {
      ASSIGN_OR_RETURN(turn, AwaitTurn(opened, connected));
    }
    if (!turn) return absl::OkStatus();
    absl::Status status = Broadcast(opened, *turn);
    state_.switcher.Release(state_.number);
    if (!Is(status, kPreempted)) return status;
  }
}

// A source that is off air is read and thrown away, so that its sender notices nothing.
absl::StatusOr<std::optional<Switcher::Turn>> Ingest::AwaitTurn(Opened& opened, Micros connected) {
  const int lead = LeadingTrack(opened.source);
  for (;;) {
    RETURN_IF_ERROR(state_.tracker.Step());
    ASSIGN_OR_RETURN(const AVPacket* packet, opened.demuxer->Peek(0));
    if (packet == nullptr) return std::nullopt;
    if (const media::Bytes header = media::NewHeaderOf(*packet);
        packet->stream_index == lead && !header.empty())
      state_.video_header.assign(header.begin(), header.end());
    if (packet->stream_index == lead && media::IsKeyframe(*packet) &&
        packet->pts != AV_NOPTS_VALUE) {
      RETURN_IF_ERROR(CheckFits(opened.source));
      Publish(/*connected=*/true);
      opened.source.start = ToBoundedMicros(packet->pts, opened.demuxer->stream(lead).time_base);
      ASSIGN_OR_RETURN(const std::optional<Switcher::Turn> turn,
                       state_.switcher.Request(state_.number, connected, SteadyMicros()));
      if (turn) return turn;
    }
    RETURN_IF_ERROR(opened.demuxer->Read().status());
  }
}

absl::Status Ingest::Broadcast(const Opened& opened, Switcher::Turn turn) {
  const ChannelPlan* channel_plan = state_.switcher.channel_plan();
  ASSIGN_OR_RETURN(
      const plan::ChannelLayout layout,
      channel_plan != nullptr
          ? channel_plan->layout()
          : plan::PlanChannel(opened.source, requests_, state_.source.reconnects(), state_.limits));
  return FollowConnection(*opened.demuxer, opened.source, layout, turn.resume, state_);
}

bool Ingest::IsComplete() const {
  const ChannelPlan* channel_plan = state_.switcher.channel_plan();
  if (channel_plan == nullptr) return false;
  const std::optional<Micros>& end = channel_plan->layout().ingest.end;
  return end && state_.switcher.reached() >= *end - kNearlyDone;
}

absl::Status Ingest::Run() {
  LiveSource& source = state_.source;
  while (!IsComplete()) {
    absl::StatusOr<std::unique_ptr<media::ByteSource>> connection = source.Connect();
    // Such as a port that is in use, which must not stop another source.
    if (persists_ && Is(connection.status(), kInvalidSpec)) {
      source.SetTrouble(connection.status());
      std::this_thread::sleep_for(kPauseAfterRefusal);
      if (source.finished()) break;
      RETURN_IF_ERROR(state_.tracker.Step());
      continue;
    }
    RETURN_IF_ERROR(connection.status());
    if (!*connection) break;
    WatchedBytes bytes(*std::move(connection), source, bytes_);
    absl::Status status = Follow(bytes);
    // A channel on air outlasts a bad sender, and any channel one that leaves before it has begun.
    const bool senders_fault = Is(status, kBadInput) || Is(status, kInputOverLimit);
    if (!status.ok() && (!source.reconnects() || !senders_fault)) return status;
    if (!status.ok() && !bytes.ended()) {
      if (state_.switcher.channel_plan() == nullptr && !persists_) return status;
      state_.notes.Add(absl::StrCat("a sender was turned away: ", status.message()));
      source.SetTrouble(status);
    }
    Publish(/*connected=*/false);
    if (!status.ok()) source.Forget();
  }
  return absl::OkStatus();
}

void Ingest::Publish(bool connected) {
  const MutexLock lock(mutex_);
  statistics_.connected = connected;
  statistics_.notes = state_.notes;
}

Ingest::Statistics Ingest::statistics() const {
  const MutexLock lock(mutex_);
  Statistics statistics = statistics_;
  statistics.bytes = bytes_;
  statistics.notes.AddAll(state_.source.notes().Copy());
  return statistics;
}

}  // namespace transcoded::channel
