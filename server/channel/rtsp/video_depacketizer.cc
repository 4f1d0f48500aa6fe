#include <map>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "server/channel/rtsp/depacketizer.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::channel {
namespace {

constexpr size_t kLargestRtpPicture = 32 << 20;
constexpr size_t kMostParameterSetBytes = 64 << 10;
constexpr int kVideoClockRate = 90'000;

// What differs between the two codecs.
struct NalSyntax {
  AVCodecID codec;
  size_t header_bytes;
  // Where the type is in the header's first byte.
  int type_shift;
  int type_mask;
  int last_slice;
  int first_parameter_set;
  int last_parameter_set;
  int delimiter;
  int aggregate;
  int fragment;

  int TypeOf(uint8_t first) const { return first >> type_shift & type_mask; }
};
constexpr NalSyntax kH264Syntax{AV_CODEC_ID_H264, 1, 0, 0x1F, 5, 7, 8, 9, 24, 28};
constexpr NalSyntax kHevcSyntax{AV_CODEC_ID_HEVC, 2, 1, 0x3F, 31, 32, 34, 35, 48, 49};

void AppendNal(media::Bytes unit, std::vector<uint8_t>& bytes) {
  bytes.insert(bytes.end(), {0, 0, 0, 1});
  bytes.insert(bytes.end(), unit.begin(), unit.end());
}

class VideoDepacketizer final : public Depacketizer {
 public:
  VideoDepacketizer(const NalSyntax& syntax, const SdpMedia& media)
      : Depacketizer(AVMEDIA_TYPE_VIDEO, syntax.codec,
                     media.clock_rate > 0 ? media.clock_rate : kVideoClockRate),
        syntax_(syntax),
        context_(media::Allocated(avcodec_alloc_context3(nullptr))),
        parser_(media::Allocated(av_parser_init(syntax.codec))) {
    context_->codec_type = AVMEDIA_TYPE_VIDEO;
    context_->codec_id = syntax.codec;
    parser_->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    for (const auto& [name, value] : media.parameters) {
      if (name != "sprop-parameter-sets" && name != "sprop-vps" && name != "sprop-sps" &&
          name != "sprop-pps") {
        continue;
      }
      for (const absl::string_view coded : absl::StrSplit(value, ',')) {
        if (std::string unit; absl::Base64Unescape(coded, &unit)) AddUnit(media::BytesOf(unit));
      }
    }
    RememberParameterSets();
    picture_.clear();
  }

  absl::Status Push(const RtpPacket& packet, std::vector<media::PacketPtr>& frames) override {
    if (packet.sequence != std::exchange(next_sequence_, packet.sequence + 1)) fragments_.clear();
    // Not every camera marks a picture's last packet.
    if (packet.timestamp != timestamp_) RETURN_IF_ERROR(EndPicture(frames));
    timestamp_ = packet.timestamp;
    if (packet.payload.size() >= syntax_.header_bytes) Unpack(packet.payload);
    if (picture_.size() + fragments_.size() > kLargestRtpPicture) {
      return Error(kInputOverLimit, "a picture of the source has over 32 MiB");
    }
    return packet.marker ? EndPicture(frames) : absl::OkStatus();
  }

 private:
  void Unpack(media::Bytes payload) {
    const int type = syntax_.TypeOf(payload[0]);
    media::Bytes rest = payload.subspan(syntax_.header_bytes);
    if (type < syntax_.aggregate) {
      AddUnit(payload);
    } else if (type == syntax_.aggregate) {
      while (rest.size() >= 2 && rest.size() - 2 >= size_t{AV_RB16(rest.data())}) {
        const media::Bytes unit = rest.subspan(2, AV_RB16(rest.data()));
        AddUnit(unit);
        rest = rest.subspan(2 + unit.size());
      }
    } else if (type == syntax_.fragment && !rest.empty()) {
      if (const bool first = (rest[0] & 0x80) != 0; first) {
        fragments_.assign(payload.data(), rest.data());
        fragments_[0] &= ~(syntax_.type_mask << syntax_.type_shift);
        fragments_[0] |= (rest[0] & syntax_.type_mask) << syntax_.type_shift;
      }
      if (fragments_.empty()) return;
      fragments_.insert(fragments_.end(), rest.begin() + 1, rest.end());
      if (const bool last = (rest[0] & 0x40) != 0; last) AddUnit(std::exchange(fragments_, {}));
    }
  }

  // Some cameras send several units as one, with start codes between them or in front.
  void AddUnit(media::Bytes units) {
    constexpr uint8_t kStartCode[] = {0, 0, 1};
    while (!units.empty()) {
      const auto code = std::ranges::search(units, kStartCode);
      media::Bytes unit(units.begin(), code.begin());
      while (!unit.empty() && unit.back() == 0) unit = unit.first(unit.size() - 1);
      if (unit.size() >= syntax_.header_bytes) AddOneUnit(unit);
      units = media::Bytes(code.end(), units.end());
    }
  }

  void AddOneUnit(media::Bytes unit) {
    const int type = syntax_.TypeOf(unit[0]);
    // It would have to stay in front of the parameter sets that a keyframe is given.
    if (type == syntax_.delimiter) return;
    has_slice_ |= type <= syntax_.last_slice;
    if (type >= syntax_.first_parameter_set && type <= syntax_.last_parameter_set &&
        new_sets_[type].size() + unit.size() <= kMostParameterSetBytes) {
      AppendNal(unit, new_sets_[type]);
    }
    AppendNal(unit, picture_);
  }

  // Returns whether the picture brought every kind itself.
  bool RememberParameterSets() {
    const bool all =
        std::ssize(new_sets_) == syntax_.last_parameter_set - syntax_.first_parameter_set + 1;
    for (auto& [type, units] : std::exchange(new_sets_, {})) sets_[type] = std::move(units);
    return all;
  }

  std::vector<uint8_t> ParameterSets() const {
    std::vector<uint8_t> bytes;
    for (const auto& [type, units] : sets_) bytes.insert(bytes.end(), units.begin(), units.end());
    return bytes;
  }

  // Parameter sets that are sent as a picture of their own stay for the next.
  absl::Status EndPicture(std::vector<media::PacketPtr>& frames) {
    if (!std::exchange(has_slice_, false)) return absl::OkStatus();
    const bool complete = RememberParameterSets();
    ASSIGN_OR_RETURN(media::PacketPtr frame, media::PacketOf(picture_));
    if (!complete && (!begun_ || IsKeyframe(*frame))) {
      const std::vector<uint8_t> sets = ParameterSets();
      picture_.insert(picture_.begin(), sets.begin(), sets.end());
      ASSIGN_OR_RETURN(frame, media::PacketOf(picture_));
    }
    picture_.clear();
    frame->pts = timestamp_;
    if (IsKeyframe(*frame)) frame->flags |= AV_PKT_FLAG_KEY;
    if (!begun_) {
      if (!media::IsKeyframe(*frame) || parser_->width <= 0) return absl::OkStatus();
      begun_ = true;
      track().parameters->width = parser_->width;
      track().parameters->height = parser_->height;
      media::SetExtradata(*track().parameters, ParameterSets());
    }
    frames.push_back(std::move(frame));
    return absl::OkStatus();
  }

  bool IsKeyframe(const AVPacket& frame) {
    uint8_t* parsed = nullptr;
    int size = 0;
    return av_parser_parse2(parser_.get(), context_.get(), &parsed, &size, frame.data, frame.size,
                            AV_NOPTS_VALUE, AV_NOPTS_VALUE, 0) >= 0 &&
           parser_->key_frame == 1;
  }

  const NalSyntax& syntax_;
  media::CodecContextPtr context_;
  std::unique_ptr<AVCodecParserContext, media::FreeByValue<av_parser_close>> parser_;
  uint16_t next_sequence_ = 0;
  uint32_t timestamp_ = 0;
  // The unit that is being put together, and the picture, with start codes.
  std::vector<uint8_t> fragments_;
  std::vector<uint8_t> picture_;
  bool has_slice_ = false;
  // By type: the latest, and those of this picture.
  std::map<int, std::vector<uint8_t>> sets_;
  std::map<int, std::vector<uint8_t>> new_sets_;
  bool begun_ = false;
};

}  // namespace

std::unique_ptr<Depacketizer> MakeVideoDepacketizer(const SdpMedia& media) {
  // Units that are sent out of order, with numbers to sort them by, are not supported.
  Attributes parameters = media.parameters;
  if (parameters["packetization-mode"] == "2" ||
      NumberOr(parameters["sprop-max-don-diff"], 0, INT_MAX) > 0) {
    return nullptr;
  }
  if (media.encoding == "H264") return std::make_unique<VideoDepacketizer>(kH264Syntax, media);
  if (media.encoding == "H265") return std::make_unique<VideoDepacketizer>(kHevcSyntax, media);
  return nullptr;
}

}  // namespace transcoded::channel
