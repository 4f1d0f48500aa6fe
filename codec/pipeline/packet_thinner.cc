#include "codec/pipeline/packet_thinner.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/media/bitstream.h"

namespace transcoded::pipeline {
namespace {

constexpr size_t kMostGopBytes = size_t{64} << 20;
constexpr size_t kMostPackets = 2000;
// A shorter end of a GOP costs less to decode than a new decoder does.
constexpr ptrdiff_t kFewestWorthARestart = 20;

bool KeyframesAreAlwaysClean(AVCodecID codec) {
  const AVCodecDescriptor* descriptor = avcodec_descriptor_get(codec);
  return descriptor != nullptr && (descriptor->props & AV_CODEC_PROP_REORDER) == 0;
}

// Whether a new decoder gets everything right that is shown from this keyframe on.
bool IsRandomAccessPoint(AVCodecID codec, const AVPacket& bare_keyframe) {
  return codec == AV_CODEC_ID_HEVC || codec == AV_CODEC_ID_MPEG2VIDEO ||
         (codec == AV_CODEC_ID_H264 && media::IsH264IntraPicture(media::BytesOf(bare_keyframe)));
}

}  // namespace

PacketThinner::PacketThinner(AVCodecID codec, media::ElementaryStreamFilter filter,
                             IsNeeded is_needed, Sink sink,
                             std::function<absl::Status()> restart_decoder)
    : codec_(codec),
      filter_(std::move(filter)),
      is_needed_(std::move(is_needed)),
      sink_(std::move(sink)),
      restart_decoder_(std::move(restart_decoder)) {}

absl::Status PacketThinner::Push(const AVPacket& packet) {
  if (packet.pts == AV_NOPTS_VALUE) return Error(kCannotSplit, "a picture has no timestamp");
  ASSIGN_OR_RETURN(const media::PacketPtr bare, filter_.Apply(packet));
  if (open_keyframe_ &&
      (media::IsKeyframe(packet) || packet.pts > gop_[*open_keyframe_].packet->pts))
    RETURN_IF_ERROR(EndOpenGop());
  if (packet.pts < cut_pts_) return Error(kCannotSplit, "a picture leads its keyframe too far");
  // A new header must reach the decoder, whatever becomes of its picture.
  const bool new_header = !media::NewHeaderOf(packet).empty();
  header_changed_ = header_changed_ || new_header;
  if (media::IsKeyframe(packet)) RETURN_IF_ERROR(BeginGop(packet, bare.get()));
  passing_through_ =
      passing_through_ || bytes_ > kMostGopBytes || gop_.size() > kMostPackets || new_header;
  const bool disposable =
      codec_ == AV_CODEC_ID_H264 && bare && media::IsH264Disposable(media::BytesOf(*bare));
  gop_.push_back({media::ClonePacket(packet), !disposable});
  bytes_ += packet.size;
  return passing_through_ ? SendAll() : absl::OkStatus();
}

absl::Status PacketThinner::Flush() {
  RETURN_IF_ERROR(EndOpenGop());
  Select(std::nullopt);
  return SendSelected();
}

absl::Status PacketThinner::BeginGop(const AVPacket& keyframe, const AVPacket* bare) {
  passing_through_ = false;
  if (KeyframesAreAlwaysClean(codec_) ||
      (bare != nullptr && media::IsCleanStart(codec_, media::BytesOf(*bare)))) {
    Select(keyframe.pts);
    return SendSelected();
  }
  if (bare == nullptr || header_changed_ || !IsRandomAccessPoint(codec_, *bare)) return SendAll();
  open_keyframe_ = gop_.size();
  return absl::OkStatus();
}

void PacketThinner::Select(std::optional<int64_t> next_pts) {
  std::vector<Held*> shown;
  for (Held& held : gop_) {
    if (!media::IsHidden(*held.packet) && held.packet->pts < next_pts.value_or(INT64_MAX))
      shown.push_back(&held);
  }
  std::ranges::sort(shown, {}, [](const Held* held) { return held->packet->pts; });
  for (size_t i = 0; i < shown.size(); ++i) {
    AVPacket& packet = *shown[i]->packet;
    const std::optional<int64_t> until =
        i + 1 < shown.size() ? shown[i + 1]->packet->pts : next_pts;
    // The first picture also stands for any instant before it, and the last for any after it.
    shown[i]->selected = (i == 0 && !sent_any_) || !until || is_needed_(packet.pts, *until);
    // Its successor may never be decoded to show where it ends.
    if (until) packet.duration = *until - packet.pts;
  }
}

absl::Status PacketThinner::EndOpenGop() {
  if (!open_keyframe_) return absl::OkStatus();
  const auto keyframe = gop_.begin() + static_cast<ptrdiff_t>(*open_keyframe_);
  const int64_t pts = keyframe->packet->pts;
  Select(pts);
  const auto needed_end =
      std::ranges::find(gop_.rbegin(), gop_.rend(), true, &Held::selected).base();
  const bool skips_whole_gop = needed_end == gop_.begin() && keyframe != gop_.begin();
  const bool cuts = skips_whole_gop || keyframe - needed_end >= kFewestWorthARestart;
  // With the GOP's end go the pictures that lead the keyframe.
  std::vector<Held> next(std::make_move_iterator(keyframe),
                         std::make_move_iterator(cuts ? keyframe + 1 : gop_.end()));
  gop_.erase(keyframe, gop_.end());
  RETURN_IF_ERROR(cuts ? SendSelected() : SendAll());
  if (cuts) {
    must_restart_ = true;
    cut_pts_ = pts;
  }
  gop_ = std::move(next);
  for (const Held& held : gop_) bytes_ += held.packet->size;
  return absl::OkStatus();
}

absl::Status PacketThinner::SendSelected() {
  while (!gop_.empty() && !gop_.back().selected) gop_.pop_back();
  std::erase_if(gop_, [](const Held& held) { return !held.selected && !held.referenced; });
  return SendAll();
}

absl::Status PacketThinner::SendAll() {
  bytes_ = 0;
  open_keyframe_.reset();
  for (const Held& held : std::exchange(gop_, {})) {
    if (std::exchange(must_restart_, false)) RETURN_IF_ERROR(restart_decoder_());
    sent_any_ = true;
    RETURN_IF_ERROR(sink_(*held.packet));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
