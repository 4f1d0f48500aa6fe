#include "tests/sim_driver/nvenc/software_encoder.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <string>

#include "tests/sim_driver/nvenc/input_picture.h"
#include "tests/sim_driver/nvenc/levels.h"

namespace transcoded::sim {
namespace {

void Set(AVCodecContext& context, const char* option, const std::string& value) {
  if (av_opt_set(context.priv_data, option, value.c_str(), 0) < 0) {
    Die(std::string("the software encoder refuses ") + option + "=" + value);
  }
}

// Reorderer depends on these: one reference, no B-frames, and nothing optional in slice headers.
void SetSpeedOptions(const EncoderConfig& config, AVCodecContext& context) {
  if (config.codec == Codec::kAv1) {
    Set(context, "usage", "realtime");
    Set(context, "cpu-used", "8");
    Set(context, "lag-in-frames", "0");
    Set(context, "enable-cdef", "0");
    return;
  }
  Set(context, "preset", "ultrafast");
  Set(context, "tune", "zerolatency");
  Set(context, "forced-idr", "1");
  if (config.codec == Codec::kHevc) {
    Set(context, "x265-params",
        "log-level=none:pools=none:frame-threads=1:wpp=0:info=0:keyint=-1:open-gop=0:scenecut=0:"
        "bframes=0:ref=1:temporal-mvp=0:sao=0:no-deblock=1:weightp=0:aq-mode=0");
    return;
  }
  std::string options = "keyint=infinite:scenecut=0:bframes=0:ref=1";
  if (config.profile != Profile::kBaseline) options += ":cabac=1";
  if (config.profile != Profile::kBaseline && config.profile != Profile::kMain) {
    options += ":8x8dct=1";
  }
  Set(context, "x264-params", options);
}

void SetRateControl(const EncoderConfig& config, AVCodecContext& context) {
  const bool av1 = config.codec == Codec::kAv1;
  context.bit_rate = 0;
  if (config.rate_control == NV_ENC_PARAMS_RC_CONSTQP) {
    // 0 would turn x264 lossless, in another profile.
    const int quality = std::max(av1 ? config.quality / 4 : config.quality, 1);
    return Set(context, av1 ? "crf" : "qp", std::to_string(quality));
  }
  // The encoders count in kilobits.
  const auto usable = [](int64_t bits) { return std::clamp<int64_t>(bits, 1000, 1'000'000'000); };
  if (config.bitrate > 0) {
    context.bit_rate = usable(config.bitrate);
  } else {
    const int quality = config.quality > 0 ? config.quality : 25;
    Set(context, "crf",
        av1 ? std::to_string(quality) : std::to_string(quality + config.quality_fraction));
  }
  if (config.rate_control == NV_ENC_PARAMS_RC_CBR) {
    context.rc_min_rate = context.rc_max_rate = context.bit_rate;
  } else if (config.max_bitrate > 0) {
    context.rc_max_rate = usable(std::max(config.max_bitrate, config.bitrate));
    // libaom takes the limit on a constant quality as its bitrate.
    if (av1 && context.bit_rate == 0) context.bit_rate = context.rc_max_rate;
  }
  if (context.rc_max_rate > 0) {
    context.rc_buffer_size = usable(config.buffer_bits ? config.buffer_bits : context.rc_max_rate);
    context.rc_initial_buffer_occupancy =
        static_cast<int>(std::min<int64_t>(config.initial_buffer_bits, context.rc_buffer_size));
  }
}

void SetDescription(const EncoderConfig& config, AVCodecContext& context) {
  const ColourTags& colour = config.colour;
  context.color_primaries = static_cast<AVColorPrimaries>(colour.primaries);
  context.color_trc = static_cast<AVColorTransferCharacteristic>(colour.transfer);
  // The encoders refuse RGB with subsampled chroma.
  context.colorspace = static_cast<AVColorSpace>(colour.matrix != 0 ? colour.matrix : 2);
  if (colour.full_range) {
    context.color_range = *colour.full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
  }
  if (colour.chroma_location) {
    context.chroma_sample_location = static_cast<AVChromaLocation>(*colour.chroma_location % 6 + 1);
  }
  const Size aspect = config.display_aspect;
  if (aspect.width > 0 && aspect.height > 0) {
    av_reduce(&context.sample_aspect_ratio.num, &context.sample_aspect_ratio.den,
              int64_t{aspect.width} * config.size.height,
              int64_t{aspect.height} * config.size.width, 65535);
  }
}

bool IsSlice(Codec codec, int type) {
  return codec == Codec::kH264 ? type == 1 || type == 5 : type < 32;
}

bool IsParameterSet(Codec codec, int type) {
  return codec == Codec::kH264 ? type == 7 || type == 8 : type >= 32 && type <= 34;
}

}  // namespace

void SoftwareEncoder::Open() {
  constexpr const char* kEncoders[] = {"libx264", "libx265", "libaom-av1"};
  const char* name = kEncoders[static_cast<int>(config_.codec)];
  const AVCodec* encoder = avcodec_find_encoder_by_name(name);
  if (encoder == nullptr) Die(std::string("libavcodec lacks ") + name);
  context_.reset(avcodec_alloc_context3(encoder));
  if (!context_) Die("out of memory");
  AVCodecContext& context = *context_;
  context.log_level_offset = kSilentLogOffset;
  context.thread_count = 1;
  context.width = config_.size.width;
  context.height = config_.size.height;
  context.pix_fmt = PixelFormat(config_);
  context.framerate = {config_.rate_numerator, config_.rate_denominator};
  context.time_base = av_inv_q(context.framerate);
  context.gop_size = 1 << 30;
  if (config_.codec != Codec::kAv1) context.flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  SetSpeedOptions(config_, context);
  SetRateControl(config_, context);
  SetDescription(config_, context);
  {
    // x265 fills in global tables as it opens.
    static std::mutex opening;
    const std::lock_guard lock(opening);
    if (avcodec_open2(&context, encoder, nullptr) < 0) Die(std::string("cannot open ") + name);
  }
  if (config_.codec == Codec::kAv1) return;
  for (const Bytes& unit : ReadNalUnits(ByteView(context.extradata, context.extradata_size))) {
    if (!IsParameterSet(config_.codec, NalType(config_.codec, unit))) continue;
    AppendNalUnit(
        DeclareLevel(config_, config_.b_frames > 0 ? reorderer_.RewriteHeader(unit) : unit),
        headers_);
  }
}

Bytes SoftwareEncoder::Run(AVFrame& frame, bool key) {
  if (!context_) Open();
  frame.pts = pictures_++;
  frame.pict_type = key ? AV_PICTURE_TYPE_I : AV_PICTURE_TYPE_NONE;
  frame.sample_aspect_ratio = context_->sample_aspect_ratio;
  frame.color_range = context_->color_range;
  const Libav<AVPacket> packet(av_packet_alloc());
  if (!packet || avcodec_send_frame(context_.get(), &frame) < 0 ||
      avcodec_receive_packet(context_.get(), packet.get()) < 0) {
    Die("the software encoder did not return a picture at once");
  }
  Bytes bytes(packet->data, packet->data + packet->size);
  if (config_.codec == Codec::kAv1 && headers_.empty()) {
    for (const ByteView obu : SplitObus(bytes)) {
      if (TypeOfObu(obu) == kSequenceHeaderObu)
        headers_ = DeclareLevel(config_, {obu.begin(), obu.end()});
    }
  }
  return bytes;
}

const Bytes& SoftwareEncoder::Headers() {
  if (!context_) Open();
  if (headers_.empty()) {
    // libaom has a sequence header only once it has coded a picture. The next one is a key frame.
    const Libav<AVFrame> blank = AllocateFrame(config_);
    std::memset(blank->buf[0]->data, 0, blank->buf[0]->size);
    Run(*blank, true);
  }
  return headers_;
}

Bytes SoftwareEncoder::Encode(const PictureToCode& picture) {
  const Codec codec = config_.codec;
  const Bytes coded = Run(*picture.frame, picture.position == 0);
  Bytes out;
  if (codec == Codec::kAv1 || config_.access_unit_delimiters) AppendDelimiter(codec, out);
  if (picture.with_headers) Append(headers_, out);
  for (const Metadata& metadata : picture.metadata) AppendMetadata(codec, metadata, out);
  if (codec == Codec::kAv1) {
    for (const ByteView obu : SplitObus(coded)) {
      if (TypeOfObu(obu) > kTemporalDelimiterObu) Append(obu, out);
    }
    return out;
  }
  for (const Bytes& unit : ReadNalUnits(coded)) {
    if (!IsSlice(codec, NalType(codec, unit))) continue;
    AppendNalUnit(config_.b_frames > 0 ? reorderer_.RewriteSlice(unit, picture.position) : unit,
                  out);
  }
  return out;
}

}  // namespace transcoded::sim
