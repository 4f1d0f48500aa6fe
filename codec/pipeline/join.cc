#include "codec/pipeline/join.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "base/status_macros.h"
#include "codec/media/audio_encoder.h"
#include "codec/pipeline/part_file.h"
#include "codec/plan/part_plan.h"
#include "codec/stage/decode_times.h"
#include "codec/stage/video_parameters.h"

namespace transcoded::pipeline {
namespace {

using Entry = std::optional<PartReader::Entry>;

// Makes one variant's video continuous over the seams.
class JoinedVideo {
 public:
  JoinedVideo(const plan::RenditionPlan& plan, const PartReader::Encoding& first, bool headers_vary)
      : settings_(plan.encoder),
        hdr_(plan.hdr),
        first_(first),
        reorder_delay_(first.reorder_delay),
        headers_in_band_(headers_vary) {}

  absl::Status Admit(const PartReader::Encoding& part) {
    reorder_delay_ = std::max(reorder_delay_, part.reorder_delay);
    headers_in_band_ = headers_in_band_ || part.headers != first_.headers;
    // Encoders differ in look, and AV1 allows a track only one sequence header.
    if (part.encoder != first_.encoder ||
        (headers_in_band_ && settings_.codec == plan::VideoCodec::kAv1)) {
      return Error(kCannotSplit, "the parts were not encoded alike");
    }
    return absl::OkStatus();
  }

  // Once every part has been admitted.
  media::TrackHeader Header(const AVStream& source) {
    parameters_ = stage::DescribeVideo(settings_, reorder_delay_, first_.headers);
    return {.parameters = parameters_.get(),
            .time_base = settings_.time_base,
            .source = &source,
            .frame_rate = settings_.frame_rate,
            .hdr = hdr_,
            .encoder = first_.encoder,
            .headers_in_band = headers_in_band_};
  }

  absl::StatusOr<media::PacketPtr> Splice(media::PacketPtr packet,
                                          const PartReader::Encoding& part) {
    // Each part made up its own first few.
    if (!times_) times_.emplace(settings_, reorder_delay_);
    times_->Add(packet->pts);
    packet->dts = times_->Next();
    if (packet->dts <= std::exchange(last_dts_, packet->dts))
      return Error(kCannotSplit, "the encoder reorders further than it said");
    if (headers_in_band_ && media::IsKeyframe(*packet)) {
      // Cards can write different parameter sets, so each keyframe brings its own.
      std::vector<uint8_t> bytes = part.headers;
      bytes.insert(bytes.end(), packet->data, packet->data + packet->size);
      ASSIGN_OR_RETURN(packet, media::WithBytes(*packet, bytes));
    }
    if (plan::CapMayBreakAtSeams(settings_.rate)) RETURN_IF_ERROR(CheckCapHolds(*packet));
    return packet;
  }

 private:
  // Follows a player's buffer, which fills at the cap and gives up each packet at its time.
  absl::Status CheckCapHolds(const AVPacket& packet) {
    const double now = ToSeconds(ToMicros(packet.dts, settings_.time_base));
    const double drained = (now - std::exchange(buffer_time_, now)) * settings_.rate.max_bitrate;
    buffer_used_ = std::max(buffer_used_ - drained, 0.0) + 8.0 * packet.size;
    if (buffer_used_ <= static_cast<double>(settings_.rate.buffer_bits)) return absl::OkStatus();
    return Error(kCannotSplit, "the parts together pass the bitrate's cap");
  }

  const plan::EncoderSettings& settings_;
  const plan::HdrMetadata& hdr_;
  PartReader::Encoding first_;
  int reorder_delay_;
  bool headers_in_band_;
  media::ParametersPtr parameters_;
  int64_t last_dts_ = INT64_MIN;
  std::optional<stage::DecodeTimes> times_;
  // In bits, as of that many seconds.
  double buffer_used_ = 0;
  double buffer_time_ = -HUGE_VAL;
};

// Reads the audio part once, and gives its packets in order of time. They are stored so, except
// that those that were encoded in chunks come some seconds late.
class AudioInOrder {
 public:
  // The audio part had no video track before the others, and `output` has.
  AudioInOrder(std::unique_ptr<PartReader> part, const plan::Plan& plan, const TaskOutput& output)
      : part_(std::move(part)), output_(output), waiting_(plan.tracks.size()) {
    for (const plan::TrackPlan& track : plan.tracks)
      comes_late_.push_back(media::CanEncodeInChunks(track));
    late_tracks_absent_ = std::ranges::count(comes_late_, true);
  }

  // Unset when the next is later than that, or there is none.
  absl::StatusOr<Entry> NextUntil(Micros time) {
    RETURN_IF_ERROR(Fill(time));
    if (order_.empty() || order_.begin()->first > time) return std::nullopt;
    const int track = order_.extract(order_.begin()).value().second;
    std::deque<PartReader::Entry>& queue = waiting_[track];
    PartReader::Entry entry = std::move(queue.front());
    queue.pop_front();
    waiting_bytes_ -= CostOf(entry);
    if (!queue.empty()) order_.emplace(TimeOf(queue.front()), track);
    if (queue.empty() && comes_late_[track]) ++late_tracks_absent_;
    ++entry.track;
    return entry;
  }

 private:
  // A track that has ended is waited for until the others have this much.
  static constexpr int64_t kMostWaitingBytes = 64 << 20;

  static int64_t CostOf(const PartReader::Entry& entry) { return entry.packet->size + 512; }

  Micros TimeOf(const PartReader::Entry& entry) const {
    return ToMicros(entry.packet->dts, output_.time_base(entry.track + 1));
  }

  absl::Status Fill(Micros time) {
    while (part_ && waiting_bytes_ < kMostWaitingBytes &&
           (order_.empty() || late_tracks_absent_ > 0 || read_until_ <= time)) {
      ASSIGN_OR_RETURN(Entry entry, part_->Read());
      if (!entry) {
        part_.reset();
        break;
      }
      const int track = entry->track;
      if (track < 0 || track >= std::ssize(waiting_)) {
        return Error(kCannotSplit, "the audio part has other tracks than the plan");
      }
      read_until_ = std::max(read_until_, TimeOf(*entry));
      if (waiting_[track].empty()) order_.emplace(TimeOf(*entry), track);
      if (waiting_[track].empty() && comes_late_[track]) --late_tracks_absent_;
      waiting_bytes_ += CostOf(*entry);
      waiting_[track].push_back(*std::move(entry));
    }
    return absl::OkStatus();
  }

  // Null once it has ended.
  std::unique_ptr<PartReader> part_;
  const TaskOutput& output_;
  // By track.
  std::vector<std::deque<PartReader::Entry>> waiting_;
  std::vector<bool> comes_late_;
  // Each track that has a packet waiting, by that packet's time.
  std::set<std::pair<Micros, int>> order_;
  int64_t late_tracks_absent_ = 0;
  int64_t waiting_bytes_ = 0;
  Micros read_until_ = Micros::min();
};

class Join {
 public:
  Join(const OutputContext& context, media::Folder& folder, const JoinLayout& layout)
      : context_(context), folder_(folder), layout_(layout) {}

  absl::Status Run(const JoinOfParts& parts) {
    RETURN_IF_ERROR(AddVideoTracks(parts.video));
    // Opened only for their headers, which come out as they did for the audio part.
    Tracks others;
    RETURN_IF_ERROR(OpenAudioAndSubtitles(context_, others));
    RETURN_IF_ERROR(context_.output.Open());
    if (!context_.plan.tracks.empty()) {
      ASSIGN_OR_RETURN(std::unique_ptr<PartReader> part, Open(parts.audio));
      audio_.emplace(std::move(part), context_.plan, context_.output);
    }
    for (const std::string& name : parts.video) RETURN_IF_ERROR(CopyVideo(name));
    return CopyAudioUntil(Micros::max());
  }

 private:
  absl::StatusOr<std::unique_ptr<PartReader>> Open(const std::string& name) {
    ASSIGN_OR_RETURN(std::unique_ptr<media::ByteSource> file, folder_.Open(name));
    return PartReader::Open(std::move(file), layout_.kept);
  }

  absl::Status AddVideoTracks(const std::vector<std::string>& names) {
    const plan::Plan& plan = context_.plan;
    if (names.empty() || !plan.video) return Error(kInternal, "there is no video to join");
    videos_.reserve(plan.variants.size());
    for (const std::string& name : names) {
      ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, Open(name));
      for (size_t variant = 0; variant < plan.variants.size(); ++variant) {
        const PartReader::Encoding& encoding = part->encodings()[variant];
        const std::optional<plan::RenditionPlan>& rendition = plan.variants[variant].rendition;
        if (!rendition) return Error(kInternal, "copied video has no parts");
        if (variant == videos_.size())
          videos_.emplace_back(*rendition, encoding, layout_.headers_vary[variant]);
        RETURN_IF_ERROR(videos_[variant].Admit(encoding));
      }
    }
    const AVStream& source = context_.demuxer.stream(plan.video->source.track);
    for (size_t variant = 0; variant < videos_.size(); ++variant) {
      context_.output.AddTrack(variant, videos_[variant].Header(source));
    }
    return absl::OkStatus();
  }

  absl::Status CopyVideo(const std::string& name) {
    ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, Open(name));
    for (;;) {
      ASSIGN_OR_RETURN(Entry entry, part->Read());
      if (!entry) return absl::OkStatus();
      const size_t variant = entry->variant;
      ASSIGN_OR_RETURN(
          media::PacketPtr packet,
          videos_[variant].Splice(std::move(entry->packet), part->encodings()[variant]));
      RETURN_IF_ERROR(CopyAudioUntil(ToMicros(packet->dts, context_.output.time_base(0))));
      RETURN_IF_ERROR(context_.output.Write(variant, 0, std::move(packet)));
      if (variant == 0) context_.output.CountFrame();
    }
  }

  absl::Status CopyAudioUntil(Micros time) {
    while (audio_) {
      ASSIGN_OR_RETURN(Entry entry, audio_->NextUntil(time));
      if (!entry) break;
      RETURN_IF_ERROR(
          context_.output.Write(entry->variant, entry->track, std::move(entry->packet)));
    }
    return absl::OkStatus();
  }

  OutputContext context_;
  media::Folder& folder_;
  const JoinLayout& layout_;
  std::vector<JoinedVideo> videos_;
  std::optional<AudioInOrder> audio_;
};

}  // namespace

absl::StatusOr<JoinLayout> LayOutJoin(const JoinOfParts& parts, plan::Plan& plan) {
  const size_t variants = plan.variants.size();
  std::vector<plan::VideoTotals> totals(variants);
  std::vector<bool> headers_vary(variants);
  if (!plan::HasTarget(plan)) return JoinLayout{std::vector<bool>(variants, true), headers_vary};
  for (const std::string& name : parts.video) {
    ASSIGN_OR_RETURN(const std::unique_ptr<media::ByteSource> file, parts.folder->Open(name));
    ASSIGN_OR_RETURN(const std::vector<PartFindings> findings, ReadPartFindings(*file, variants));
    for (size_t variant = 0; variant < variants; ++variant) {
      totals[variant].Add(findings[variant].totals);
      if (findings[variant].headers_vary) headers_vary[variant] = true;
    }
  }
  JoinLayout layout{plan::DropNeedlessRungs(totals, plan)};
  for (size_t variant = 0; variant < variants; ++variant) {
    if (layout.kept[variant]) layout.headers_vary.push_back(headers_vary[variant]);
  }
  return layout;
}

absl::Status JoinParts(const OutputContext& context, const JoinOfParts& parts,
                       const JoinLayout& layout) {
  return Join(context, *parts.folder, layout).Run(parts);
}

}  // namespace transcoded::pipeline
