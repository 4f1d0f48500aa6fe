#include "server/daemon/schedule/route.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace transcoded::schedule {
namespace {

const EngineFormat* FindFormat(const VideoStage& stage, const std::vector<EngineFormat>& formats) {
  const auto found = std::find_if(formats.begin(), formats.end(), [&](const EngineFormat& format) {
    return format.bit_depth == stage.bit_depth && format.chroma == stage.chroma &&
           format.codec == stage.codec;
  });
  return found == formats.end() ? nullptr : &*found;
}

bool TooSmall(const VideoStage& stage, const EngineFormat& format) {
  return stage.width < format.min_width || stage.height < format.min_height;
}

bool TooLarge(const VideoStage& stage, const EngineFormat& format) {
  return stage.width > format.max_width || stage.height > format.max_height ||
         (format.max_pixels > 0 && int64_t{stage.width} * stage.height > format.max_pixels);
}

bool Handles(const VideoStage& stage, const std::vector<EngineFormat>& formats) {
  if (!stage.software_reason.empty()) return false;
  const EngineFormat* format = FindFormat(stage, formats);
  return format != nullptr && !TooSmall(stage, *format) && !TooLarge(stage, *format);
}

std::string WhyNot(const VideoStage& stage, const std::vector<EngineFormat>& formats,
                   absl::string_view engine, absl::string_view verb) {
  if (formats.empty()) return absl::StrCat("has no usable ", engine);
  const EngineFormat* format = FindFormat(stage, formats);
  if (format == nullptr) {
    const std::string chroma =
        stage.chroma == 0 ? ""
                          : absl::StrCat(" 4:", stage.chroma / 10 % 10, ":", stage.chroma % 10);
    return absl::StrCat("cannot ", verb, " ", stage.bit_depth, "-bit", chroma, " ", stage.codec);
  }
  const std::string cannot = absl::StrCat("cannot ", verb, " ", stage.codec, " as ");
  const std::string size = absl::StrCat(stage.width, "x", stage.height);
  if (TooSmall(stage, *format)) {
    return absl::StrCat(cannot, "small as ", size, " (the least is ", format->min_width, "x",
                        format->min_height, ")");
  }
  if (TooLarge(stage, *format)) return absl::StrCat(cannot, "large as ", size);
  return absl::StrCat("is allowed too few ", engine, " sessions");
}

}  // namespace

bool HasCudaEncoder(const VideoStage& stage, const Card& card) {
  return stage.IsJpeg() ? card.cuda_jpeg : stage.codec == "h264" && card.cuda_multiprocessors > 0;
}

bool RuleOutCuda(const Encoders& used, absl::string_view reason, Work& work) {
  bool any = false;
  for (size_t i = 0; i < work.encodes.size(); ++i) {
    if (used[i] != EncoderKind::kCuda || work.encodes[i].named) continue;
    work.encodes[i].cuda_reason = std::string(reason);
    any = true;
  }
  return any;
}

bool CanEncode(const VideoStage& stage, const Card& card, EncoderKind kind) {
  if (stage.named.value_or(kind) != kind) return false;
  if (kind == EncoderKind::kNvenc) return Handles(stage, card.encoders);
  return kind == EncoderKind::kSoftware ||
         (HasCudaEncoder(stage, card) && stage.cuda_reason.empty());
}

Route ChooseRoute(const Work& work, const Card& decoder, const Card& encoder, int max_sessions,
                  CudaUse cuda) {
  Route route{.nvdec = Handles(work.decode, decoder.decoders)};
  for (size_t i = 0; i < work.encodes.size(); ++i) {
    const VideoStage& stage = work.encodes[i];
    if (cuda != CudaUse::kNever && CanEncode(stage, encoder, EncoderKind::kCuda)) {
      route.encoders.Set(i, EncoderKind::kCuda);
      if (cuda == CudaUse::kBeforeNvenc) continue;
    }
    if (max_sessions > 0 && CanEncode(stage, encoder, EncoderKind::kNvenc)) {
      route.encoders.Set(i, EncoderKind::kNvenc);
      --max_sessions;
    }
  }
  return route;
}

std::string WhyNotNvdec(const VideoStage& stage, const Card& card) {
  return WhyNot(stage, card.decoders, "NVDEC", "decode");
}

std::string WhyNotNvenc(const VideoStage& stage, const Card& card) {
  return WhyNot(stage, card.encoders, "NVENC", "encode");
}

}  // namespace transcoded::schedule
