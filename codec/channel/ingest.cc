#include "codec/channel/ingest.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/media/probe.h"
#include "codec/plan/container.h"

namespace transcoded::channel {
namespace {

// One look covers 3 MiB, and a broadcast is joined anywhere in its GOP.
constexpr int kMostLooksForAKeyframe = 16;
constexpr Micros kNearlyDone = std::chrono::milliseconds(100);

// Ends early when the source is told to finish, and tells how it went.
class WatchedBytes final : public media::ByteSource {
 public:
  WatchedBytes(std::unique_ptr<media::ByteSource> bytes, const LiveSource& source)
      : bytes_(std::move(bytes)), source_(source) {}

  std::optional<int64_t> size() const override { return bytes_->size(); }

  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override {
    ASSIGN_OR_RETURN(const size_t count,
                     source_.finished() ? size_t{0} : bytes_->Read(offset, buffer));
    ended_ = count == 0;
    return count;
  }

  bool ended() const { return ended_; }

 private:
  std::unique_ptr<media::ByteSource> bytes_;
  const LiveSource& source_;
  bool ended_ = false;
};

struct Opened {
  std::unique_ptr<media::Demuxer> demuxer;
  plan::SourceInfo source;
};

absl::StatusOr<Opened> Open(WatchedBytes& bytes, const LiveSource& source,
                            const plan::Limits& limits, std::optional<int> program) {
  for (int looks = 1;; ++looks) {
    ASSIGN_OR_RETURN(auto demuxer, media::Demuxer::Open(
                                       bytes, limits, media::Demuxer::Probing::kThorough, program));
    absl::StatusOr<plan::SourceInfo> info = media::Probe(*demuxer, limits);
    if (Is(info.status(), kBadInput) && source.delivery() == Delivery::kBroadcast &&
        !bytes.ended() && looks < kMostLooksForAKeyframe) {
      continue;
    }
    RETURN_IF_ERROR(info.status());
    // What comes before the first keyframe cannot be shown.
    if (source.reconnects() && info->video) {
      ASSIGN_OR_RETURN(const AVPacket* keyframe, demuxer->PeekKeyframe(info->video->track));
      if (keyframe != nullptr && keyframe->pts != AV_NOPTS_VALUE) {
        info->start = ToMicros(keyframe->pts, info->video->time_base);
      }
    }
    return Opened{std::move(demuxer), *std::move(info)};
  }
}

absl::StatusOr<plan::Plan> PlanChannel(const plan::SourceInfo& info, plan::Request request,
                                       bool reconnects, const plan::Limits& limits) {
  // A sender may come back with other audio, and the output's must stay as it began.
  if (reconnects && request.audio.codec == plan::AudioCodec::kAuto) {
    ASSIGN_OR_RETURN(const plan::Container container, plan::ChooseContainer(request));
    request.audio.codec =
        container == plan::Container::kWebm ? plan::AudioCodec::kOpus : plan::AudioCodec::kAac;
  }
  return plan::MakePlan(info, request, limits);
}

absl::Status Follow(WatchedBytes& bytes, const plan::Request& request, IngestState& state,
                    std::atomic<int>& connections) {
  ASSIGN_OR_RETURN(const Opened opened, Open(bytes, state.source, state.limits, request.program));
  ASSIGN_OR_RETURN(
      const plan::Plan plan,
      state.channel_plan != nullptr
          ? state.channel_plan->plan()
          : PlanChannel(opened.source, request, state.source.reconnects(), state.limits));
  ++connections;
  return FollowConnection(*opened.demuxer, opened.source, plan, state);
}

bool IsComplete(const IngestState& state) {
  if (state.channel_plan == nullptr || !state.ends.contains(0)) return false;
  const std::optional<Micros>& end = state.channel_plan->plan().end;
  return end && state.ends.at(0) + kNearlyDone >= *end;
}

}  // namespace

absl::Status Ingest(LiveSource& source, const plan::Request& request, IngestState& state,
                    std::atomic<int>& connections) {
  while (!IsComplete(state)) {
    ASSIGN_OR_RETURN(std::unique_ptr<media::ByteSource> connection, source.Connect());
    if (!connection) break;
    WatchedBytes bytes(std::move(connection), source);
    absl::Status status = Follow(bytes, request, state, connections);
    if (status.ok()) continue;
    // A channel on air outlasts a bad sender, and any channel one that leaves before it has begun.
    const bool senders_fault = Is(status, kBadInput) || Is(status, kInputOverLimit);
    if (!source.reconnects() || !senders_fault) return status;
    if (!bytes.ended()) {
      if (state.channel_plan == nullptr) return status;
      state.notes.Add(absl::StrCat("a sender was turned away: ", status.message()));
    }
    source.Forget();
  }
  if (state.channel_plan == nullptr) return Error(kCancelled, "no source had connected yet");
  if (connections > 1) {
    state.notes.Warn(plan::Warning::kSourceInterrupted,
                     absl::StrCat("the source reconnected ", connections - 1, " time(s)"));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::channel
