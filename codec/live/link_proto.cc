#include "codec/live/link_proto.h"

#include <algorithm>

#include "base/status_macros.h"

// The fields that have one name, and need no more than a cast, in both forms.
#define TRANSCODED_PARAMETER_FIELDS(APPLY) \
  APPLY(codec_id);                         \
  APPLY(codec_tag);                        \
  APPLY(format);                           \
  APPLY(bit_rate);                         \
  APPLY(bits_per_coded_sample);            \
  APPLY(bits_per_raw_sample);              \
  APPLY(profile);                          \
  APPLY(level);                            \
  APPLY(width);                            \
  APPLY(height);                           \
  APPLY(field_order);                      \
  APPLY(color_range);                      \
  APPLY(color_primaries);                  \
  APPLY(color_trc);                        \
  APPLY(color_space);                      \
  APPLY(chroma_location);                  \
  APPLY(video_delay)
#define TRANSCODED_VIDEO_FIELDS(APPLY) \
  APPLY(codec);                        \
  APPLY(profile);                      \
  APPLY(software_decoder);             \
  APPLY(pixel_format);                 \
  APPLY(bit_depth);                    \
  APPLY(chroma);                       \
  APPLY(aperture_can_be_copied);       \
  APPLY(container_sets_aspect);        \
  APPLY(turned_by_bitstream);          \
  APPLY(needs_dolby_vision);           \
  APPLY(interlaced);                   \
  APPLY(coded_as_fields);              \
  APPLY(has_timestamps)
#define TRANSCODED_WRITE(field) to.set_##field(from.field)
#define TRANSCODED_READ(field) to.field = static_cast<decltype(to.field)>(from.field())

namespace transcoded::live {
namespace {

namespace proto = transcode::link;

media::Bytes BytesOfField(const std::string& field) {
  return {reinterpret_cast<const uint8_t*>(field.data()), field.size()};
}

std::string FieldOfBytes(media::Bytes bytes) { return {bytes.begin(), bytes.end()}; }

template <class TwoNumbers>
void WritePair(const TwoNumbers& from, proto::Pair* to) {
  const auto [first, second] = from;
  to->set_first(first);
  to->set_second(second);
}

template <class TwoNumbers>
TwoNumbers ReadPair(const proto::Pair& from) {
  return {from.first(), from.second()};
}

void Write(const AVPacket& from, proto::Packet& to) {
  to.set_data(FieldOfBytes(media::BytesOf(from)));
  to.set_pts(from.pts);
  to.set_dts(from.dts);
  to.set_duration(from.duration);
  to.set_flags(from.flags);
  for (const AVPacketSideData& side : std::span(from.side_data, from.side_data_elems)) {
    proto::Packet::SideData& copy = *to.add_side_data();
    copy.set_type(side.type);
    copy.set_data(FieldOfBytes({side.data, side.size}));
  }
}

absl::StatusOr<media::PacketPtr> Read(const proto::Packet& from) {
  ASSIGN_OR_RETURN(media::PacketPtr to, media::PacketOf(BytesOfField(from.data())));
  to->pts = from.pts();
  to->dts = from.dts();
  to->duration = from.duration();
  to->flags = from.flags();
  for (const proto::Packet::SideData& side : from.side_data()) {
    if (side.type() < 0 || side.type() >= AV_PKT_DATA_NB) continue;
    const auto type = static_cast<AVPacketSideDataType>(side.type());
    std::ranges::copy(
        side.data(), media::Allocated(av_packet_new_side_data(to.get(), type, side.data().size())));
  }
  return to;
}

void Write(const AVCodecParameters& from, proto::CodecParameters& to) {
  TRANSCODED_PARAMETER_FIELDS(TRANSCODED_WRITE);
  WritePair(from.sample_aspect_ratio, to.mutable_sample_aspect_ratio());
  to.set_extradata(FieldOfBytes(media::HeaderOf(from)));
}

media::ParametersPtr Read(const proto::CodecParameters& from) {
  media::ParametersPtr parameters = media::NewParameters();
  AVCodecParameters& to = *parameters;
  to.codec_type = AVMEDIA_TYPE_VIDEO;
  TRANSCODED_PARAMETER_FIELDS(TRANSCODED_READ);
  to.sample_aspect_ratio = ReadPair<AVRational>(from.sample_aspect_ratio());
  if (!from.extradata().empty()) media::SetExtradata(to, BytesOfField(from.extradata()));
  return parameters;
}

void Write(const plan::VideoInfo& from, proto::VideoInfo& to) {
  // This stops compiling when the struct gains a field. Only a muxer needs those that are not sent:
  // `track`, the dynamic HDR flags and `extras`.
  [[maybe_unused]] const auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w,
                                x, y, z] = from;
  TRANSCODED_VIDEO_FIELDS(TRANSCODED_WRITE);
  WritePair(from.shape.size, to.mutable_size());
  WritePair(from.shape.pixel_aspect, to.mutable_pixel_aspect());
  WritePair(from.frame_rate, to.mutable_frame_rate());
  WritePair(from.time_base, to.mutable_time_base());
  to.set_transpose(from.orientation.transpose);
  to.set_flip_x(from.orientation.flip_x);
  to.set_flip_y(from.orientation.flip_y);
  to.set_primaries(from.color.primaries);
  to.set_transfer(from.color.transfer);
  to.set_matrix(from.color.matrix);
  to.set_full_range(from.color.full_range);
  if (const std::optional<plan::Rect>& aperture = from.aperture) {
    WritePair(std::pair(aperture->x, aperture->y), to.mutable_aperture_corner());
    WritePair(aperture->size(), to.mutable_aperture_size());
  }
  if (const std::optional<plan::MasteringDisplay>& display = from.hdr.mastering) {
    proto::VideoInfo::MasteringDisplay& copy = *to.mutable_mastering();
    const auto& [red, green, blue] = display->red_green_blue;
    for (const auto& point : {red, green, blue, display->white}) {
      copy.mutable_chromaticities()->Add(point.begin(), point.end());
    }
    copy.set_max_nits(display->max_nits);
    copy.set_min_nits(display->min_nits);
  }
  if (from.hdr.light) WritePair(*from.hdr.light, to.mutable_content_light());
  if (const std::optional<bool>& top_first = from.container_says_top_field_first) {
    to.set_container_says_top_field_first(*top_first);
  }
}

plan::VideoInfo Read(const proto::VideoInfo& from) {
  plan::VideoInfo to;
  TRANSCODED_VIDEO_FIELDS(TRANSCODED_READ);
  to.shape = {ReadPair<plan::Size>(from.size()), ReadPair<AVRational>(from.pixel_aspect())};
  to.frame_rate = ReadPair<AVRational>(from.frame_rate());
  to.time_base = ReadPair<AVRational>(from.time_base());
  to.orientation = {from.transpose(), from.flip_x(), from.flip_y()};
  to.color = {static_cast<AVColorPrimaries>(from.primaries()),
              static_cast<AVColorTransferCharacteristic>(from.transfer()),
              static_cast<AVColorSpace>(from.matrix()), from.full_range()};
  if (from.has_aperture_size()) {
    to.aperture = plan::Rect{from.aperture_corner().first(), from.aperture_corner().second(),
                             from.aperture_size().first(), from.aperture_size().second()};
  }
  if (const auto& xy = from.mastering().chromaticities(); xy.size() == 8) {
    to.hdr.mastering = plan::MasteringDisplay{{{{xy[0], xy[1]}, {xy[2], xy[3]}, {xy[4], xy[5]}}},
                                              {xy[6], xy[7]},
                                              from.mastering().max_nits(),
                                              from.mastering().min_nits()};
  }
  if (from.has_content_light()) to.hdr.light = ReadPair<plan::ContentLight>(from.content_light());
  if (from.has_container_says_top_field_first()) {
    to.container_says_top_field_first = from.container_says_top_field_first();
  }
  return to;
}

void Write(const BeginSequence& from, proto::LinkMessage& message) {
  proto::BeginSequence& to = *message.mutable_begin();
  Write(from.planned, *to.mutable_planned());
  Write(from.current, *to.mutable_current());
  Write(*from.parameters, *to.mutable_parameters());
  to.mutable_encodes()->Add(from.encodes.begin(), from.encodes.end());
  for (const std::optional<int64_t>& time : from.written_until)
    to.add_written_until(time.value_or(INT64_MIN));
}

void Write(const KeyframeAt& from, proto::LinkMessage& message) {
  message.set_keyframe_at_us(from.time.count());
}

void Write(const SourcePicture& from, proto::LinkMessage& message) {
  Write(*from.packet, *message.mutable_source_picture()->mutable_packet());
  message.mutable_source_picture()->set_effort(static_cast<int>(from.effort));
}

void Write(const EndSequence& /*from*/, proto::LinkMessage& message) { message.set_end(true); }

void Write(const EncoderOpened& from, proto::LinkMessage& message) {
  proto::EncoderOpened& to = *message.mutable_encoder_opened();
  to.set_encode(from.encode);
  to.set_name(from.name);
  Write(*from.parameters, *to.mutable_parameters());
}

void Write(const EncodedPicture& from, proto::LinkMessage& message) {
  proto::EncodedPicture& to = *message.mutable_encoded_picture();
  to.set_encode(from.encode);
  to.set_awaits_b_frame(from.awaits_b_frame);
  Write(*from.packet, *to.mutable_packet());
}

void Write(const PictureTaken& from, proto::LinkMessage& message) {
  message.mutable_picture_taken()->set_dropped_frames(from.dropped_frames);
}

void Write(const SequenceEnded& from, proto::LinkMessage& message) {
  proto::SequenceEnded& to = *message.mutable_ended();
  to.set_dropped_frames(from.dropped_frames);
  to.set_decoder(from.decoder);
  to.set_converter(from.converter);
  to.mutable_notes()->Add(from.notes.begin(), from.notes.end());
  to.set_damaged_packets(from.damaged_packets);
}

}  // namespace

proto::LinkMessage ToProto(const LinkMessage& message) {
  proto::LinkMessage to;
  to.set_sequence(message.sequence);
  std::visit([&](const auto& body) { Write(body, to); }, message.body);
  return to;
}

absl::StatusOr<LinkMessage> FromProto(const proto::LinkMessage& message) {
  LinkMessage to{message.sequence()};
  if (message.has_begin()) {
    const proto::BeginSequence& from = message.begin();
    auto& begin = to.body.emplace<BeginSequence>(
        BeginSequence{Read(from.planned()),
                      Read(from.current()),
                      Read(from.parameters()),
                      {from.encodes().begin(), from.encodes().end()}});
    for (const int64_t time : from.written_until())
      begin.written_until.push_back(time != INT64_MIN ? std::optional(time) : std::nullopt);
  } else if (message.has_keyframe_at_us()) {
    to.body = KeyframeAt{Micros(message.keyframe_at_us())};
  } else if (message.has_source_picture()) {
    ASSIGN_OR_RETURN(media::PacketPtr packet, Read(message.source_picture().packet()));
    to.body =
        SourcePicture{std::move(packet), static_cast<Effort>(message.source_picture().effort())};
  } else if (message.has_end()) {
    to.body = EndSequence{};
  } else if (message.has_encoder_opened()) {
    const proto::EncoderOpened& from = message.encoder_opened();
    to.body = EncoderOpened{from.encode(), from.name(), Read(from.parameters())};
  } else if (message.has_encoded_picture()) {
    const proto::EncodedPicture& from = message.encoded_picture();
    ASSIGN_OR_RETURN(media::PacketPtr packet, Read(from.packet()));
    to.body = EncodedPicture{from.encode(), std::move(packet), from.awaits_b_frame()};
  } else if (message.has_picture_taken()) {
    to.body = PictureTaken{message.picture_taken().dropped_frames()};
  } else if (message.has_ended()) {
    const proto::SequenceEnded& from = message.ended();
    to.body = SequenceEnded{from.dropped_frames(),
                            from.decoder(),
                            from.converter(),
                            {from.notes().begin(), from.notes().end()},
                            from.damaged_packets()};
  } else {
    return Error(kInternal, "a live channel's link to a worker has an empty message");
  }
  return to;
}

}  // namespace transcoded::live
