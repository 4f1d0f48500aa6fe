#include "codec/media/ffmpeg.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

extern "C" {
#include <libavutil/avstring.h>
}

namespace transcoded::media {

void Options::Set(const char* key, const std::string& value) {
  if (av_dict_set(&dictionary_, key, value.c_str(), 0) < 0) std::abort();
}

absl::Status CheckAv(int result, absl::string_view doing, Reason reason) {
  if (result >= 0) return absl::OkStatus();
  char text[AV_ERROR_MAX_STRING_SIZE] = {};
  return Error(reason, absl::StrCat(doing, ": ", av_make_error_string(text, sizeof text, result)));
}

bool IsOneOf(const AVInputFormat& format, const char* names) {
  const std::string_view all(format.name);
  return av_match_name(std::string(all.substr(0, all.find(','))).c_str(), names) != 0;
}

absl::StatusOr<PacketPtr> PacketOf(Bytes bytes) {
  PacketPtr packet = NewPacket();
  RETURN_IF_ERROR(
      CheckAv(av_new_packet(packet.get(), static_cast<int>(bytes.size())), "allocating a packet"));
  std::copy(bytes.begin(), bytes.end(), packet->data);
  return packet;
}

absl::StatusOr<PacketPtr> WithBytes(const AVPacket& packet, Bytes bytes) {
  ASSIGN_OR_RETURN(PacketPtr changed, PacketOf(bytes));
  RETURN_IF_ERROR(CheckAv(av_packet_copy_props(changed.get(), &packet), "copying a packet"));
  return changed;
}

void SetExtradata(AVCodecParameters& parameters, Bytes bytes) {
  av_freep(&parameters.extradata);
  parameters.extradata =
      static_cast<uint8_t*>(Allocated(av_mallocz(bytes.size() + AV_INPUT_BUFFER_PADDING_SIZE)));
  parameters.extradata_size = static_cast<int>(bytes.size());
  std::copy(bytes.begin(), bytes.end(), parameters.extradata);
}

absl::StatusOr<ParametersPtr> CopyParameters(const AVCodecParameters& parameters) {
  ParametersPtr copy = NewParameters();
  RETURN_IF_ERROR(CheckAv(avcodec_parameters_copy(copy.get(), &parameters), "copying parameters"));
  return copy;
}

Bytes NewHeaderOf(const AVPacket& packet) {
  size_t size = 0;
  const uint8_t* header = av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, &size);
  return {header, size};
}

std::string TagOf(const AVDictionary* tags, const char* name) {
  const AVDictionaryEntry* tag = av_dict_get(tags, name, nullptr, 0);
  return tag != nullptr ? tag->value : "";
}

std::vector<std::string> TagNames(const AVDictionary* tags) {
  std::vector<std::string> names;
  for (const AVDictionaryEntry* tag = nullptr;
       (tag = av_dict_get(tags, "", tag, AV_DICT_IGNORE_SUFFIX)) != nullptr;) {
    names.emplace_back(tag->key);
  }
  return names;
}

absl::StatusOr<ParametersPtr> ParametersOf(const AVCodecContext& context) {
  ParametersPtr parameters = NewParameters();
  RETURN_IF_ERROR(CheckAv(avcodec_parameters_from_context(parameters.get(), &context),
                          "reading an encoder's parameters"));
  return parameters;
}

absl::StatusOr<CodecContextPtr> NewDecoder(const AVStream& stream) {
  const AVCodecID id = stream.codecpar->codec_id;
  const AVCodec* codec = avcodec_find_decoder(id);
  if (codec == nullptr) {
    return Error(kBadInput, absl::StrCat("there is no decoder for the codec of track ",
                                         stream.index, " (", avcodec_get_name(id), ")"));
  }
  CodecContextPtr context(Allocated(avcodec_alloc_context3(codec)));
  RETURN_IF_ERROR(CheckAv(avcodec_parameters_to_context(context.get(), stream.codecpar),
                          "setting up a decoder"));
  context->pkt_timebase = stream.time_base;
  return context;
}

absl::StatusOr<CodecContextPtr> NewEncoder(const std::string& name) {
  const AVCodec* codec = avcodec_find_encoder_by_name(name.c_str());
  if (codec == nullptr) {
    return Error(kInvalidSpec, absl::StrCat("this machine's FFmpeg has no ", name, " encoder"));
  }
  return CodecContextPtr(Allocated(avcodec_alloc_context3(codec)));
}

absl::Status EncodeFrame(AVCodecContext& encoder, const AVFrame* frame, const PacketSink& sink) {
  int result = avcodec_send_frame(&encoder, frame);
  while (result >= 0) {
    PacketPtr packet = NewPacket();
    result = avcodec_receive_packet(&encoder, packet.get());
    if (result == AVERROR(EAGAIN) || result == AVERROR_EOF) return absl::OkStatus();
    if (result >= 0) RETURN_IF_ERROR(sink(std::move(packet)));
  }
  return CheckAv(result, absl::StrCat("encoding with ", encoder.codec->name));
}

}  // namespace transcoded::media
