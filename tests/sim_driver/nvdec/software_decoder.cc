#include "tests/sim_driver/nvdec/software_decoder.h"

#include <algorithm>
#include <cstring>

#include "tests/sim_driver/cuda/driver.h"

namespace transcoded::sim {
namespace {

cudaVideoChromaFormat ChromaFormat(const AVPixFmtDescriptor& layout) {
  if (layout.nb_components == 1) return cudaVideoChromaFormat_Monochrome;
  if (layout.log2_chroma_w == 1 && layout.log2_chroma_h == 1) return cudaVideoChromaFormat_420;
  if (layout.log2_chroma_w == 0 && layout.log2_chroma_h == 0) return cudaVideoChromaFormat_444;
  return cudaVideoChromaFormat_422;
}

void SetGeometry(const DecoderCodec& codec, Size shown, const AVFrame& frame, CUVIDEOFORMAT& out) {
  const bool field_pairs = codec.type == cudaVideoCodec_MPEG2 && out.progressive_sequence == 0;
  const bool mpeg = codec.type <= cudaVideoCodec_MPEG2;
  out.coded_width = mpeg ? frame.width : AlignUp(frame.width, codec.size_alignment);
  out.coded_height = AlignUp(frame.height, field_pairs ? 32 : codec.size_alignment);
  const int left = frame.crop_left;
  const int top = frame.crop_top;
  // As on an H100 with driver 580, H.264 loses its crop on the left and at the top.
  const bool h264 = codec.type == cudaVideoCodec_H264;
  out.display_area = {h264 ? 0 : left, h264 ? 0 : top, left + shown.width, top + shown.height};
  if (codec.type == cudaVideoCodec_VP8) {
    out.display_area = {0, 0, AlignUp(shown.width, 2), AlignUp(shown.height, 2)};
  }
  const AVRational pixel =
      frame.sample_aspect_ratio.num > 0 ? frame.sample_aspect_ratio : AVRational{1, 1};
  av_reduce(&out.display_aspect_ratio.x, &out.display_aspect_ratio.y,
            int64_t{shown.width} * pixel.num, int64_t{shown.height} * pixel.den, INT32_MAX);
}

int CountHiddenAv1Frames(const std::vector<uint8_t>& bytes) {
  int count = 0;
  for (size_t at = 0; at < bytes.size();) {
    const int type = bytes[at] >> 3 & 15;
    at += (bytes[at] & 4) != 0 ? 2 : 1;
    size_t size = 0;
    for (int shift = 0; at < bytes.size() && shift < 35; shift += 7) {
      size |= size_t{bytes[at] & 0x7FU} << shift;
      if (bytes[at++] < 0x80) break;
    }
    // A frame or its header, with neither show_existing_frame nor show_frame.
    count += (type == 3 || type == 6) && at < bytes.size() && (bytes[at] & 0x90) == 0;
    at += size;
  }
  return count;
}

}  // namespace

bool SoftwareDecoder::MayStillBeShown(const Picture& picture) {
  return av_buffer_get_ref_count(picture.frame->buf[0]) > 1;
}

bool SoftwareDecoder::Open(const AccessUnit& first) {
  const AVCodec* decoder = avcodec_find_decoder_by_name(codec_.libav_decoder);
  if (decoder == nullptr) Die(std::string("libavcodec lacks ") + codec_.libav_decoder);
  context_.reset(avcodec_alloc_context3(decoder));
  if (!context_) Die("out of memory");
  context_->log_level_offset = kSilentLogOffset;
  context_->thread_count = 1;
  context_->apply_cropping = 0;
  if (codec_.start_codes || codec_.type == cudaVideoCodec_VP9) {
    context_->opaque = this;
    context_->get_buffer2 = GetBuffer;
    context_->export_side_data |= AV_CODEC_EXPORT_DATA_FILM_GRAIN;  // Only AV1's is applied.
  }
  // Reorder as deeply as the level allows, like hardware, instead of guessing and losing frames.
  if (codec_.type == cudaVideoCodec_H264) context_->strict_std_compliance = FF_COMPLIANCE_STRICT;
  // From its header, libdav1d tells the greatest size of AV1's frames.
  if (codec_.type == cudaVideoCodec_VC1 || codec_.type == cudaVideoCodec_AV1) {
    context_->extradata =
        static_cast<uint8_t*>(av_mallocz(first.bytes.size() + AV_INPUT_BUFFER_PADDING_SIZE));
    if (context_->extradata == nullptr) Die("out of memory");
    context_->extradata_size = first.bytes.size();
    std::ranges::copy(first.bytes, context_->extradata);
  }
  if (avcodec_open2(context_.get(), decoder, nullptr) < 0) context_.reset();
  if (context_) greatest_ = {context_->width, context_->height};
  return context_ != nullptr;
}

std::shared_ptr<Picture> SoftwareDecoder::MakePicture(const AVFrame& frame) const {
  auto picture = std::make_shared<Picture>();
  picture->frame.reset(av_frame_clone(&frame));
  if (!picture->frame) Die("out of memory");
  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  CUVIDEOFORMAT& format = picture->format = {.codec = codec_.type};
  if (context_->framerate.num > 0) {
    format.frame_rate.numerator = context_->framerate.num;
    format.frame_rate.denominator = context_->framerate.den;
  }
  format.progressive_sequence = !interlaced_;
  format.bit_depth_luma_minus8 = format.bit_depth_chroma_minus8 = layout.comp[0].depth - 8;
  format.chroma_format = ChromaFormat(layout);
  // libavcodec holds on to three VP9 pictures besides the eight references.
  format.min_num_decode_surfaces =
      codec_.start_codes ? std::min(std::max(context_->refs, context_->has_b_frames) + 4, 20) : 13;
  picture->greatest = {std::max(greatest_.width, frame.width),
                       std::max(greatest_.height, frame.height)};
  // Until it is shown, a frame has its coded size and only the context knows the cropped one.
  const Size shown = codec_.start_codes ? Size{context_->width, context_->height}
                                        : Size{frame.width, frame.height};
  SetGeometry(codec_, shown, frame, format);
  auto& signal = format.video_signal_description;
  signal.video_format = 5;
  signal.video_full_range_flag = frame.color_range == AVCOL_RANGE_JPEG;
  signal.color_primaries = frame.color_primaries;
  signal.transfer_characteristics = frame.color_trc;
  signal.matrix_coefficients = frame.colorspace;
  return picture;
}

int SoftwareDecoder::GetBuffer(AVCodecContext* context, AVFrame* frame, int flags) {
  const int result = avcodec_default_get_buffer2(context, frame, flags);
  if (result < 0) return result;
  auto& self = *static_cast<SoftwareDecoder*>(context->opaque);
  self.started_.push_back(self.MakePicture(*frame));
  self.unshown_.push_back(self.started_.back());
  return 0;
}

ShownPicture SoftwareDecoder::Show(AVFrame& frame) {
  ShownPicture shown{.interlaced = IsInterlaced(frame),
                     .top_field_first = IsTopFieldFirst(frame),
                     .repeated_fields = frame.repeat_pict};
  if (frame.pts != AV_NOPTS_VALUE) shown.timestamp = frame.pts;
  const auto started = std::ranges::find_if(unshown_, [&](const auto& picture) {
    return picture->frame->buf[0]->buffer == frame.buf[0]->buffer;
  });
  if (started == unshown_.end()) {
    shown.picture = MakePicture(frame);
    shown.picture->predicted = !codec_.start_codes && frame.pict_type == AV_PICTURE_TYPE_P;
  } else {
    shown.picture = *started;
    unshown_.erase(started);
  }
  // HEVC's left and top crop is known only now, after a display area at 0,0 has been announced.
  AVFrame& kept = *shown.picture->frame;
  if (kept.crop_left != frame.crop_left || kept.crop_top != frame.crop_top) {
    kept.crop_left = frame.crop_left;
    kept.crop_top = frame.crop_top;
    if (av_frame_apply_cropping(&kept, AV_FRAME_CROP_UNALIGNED) < 0) shown.picture->damaged = true;
  }
  if (frame.decode_error_flags != 0) shown.picture->damaged = true;
  return shown;
}

DecodeResult SoftwareDecoder::Send(const AVPacket* packet) {
  DecodeResult result;
  const Libav<AVFrame> frame(av_frame_alloc());
  if (!frame) Die("out of memory");
  const bool failed = avcodec_send_packet(context_.get(), packet) < 0;
  while (avcodec_receive_frame(context_.get(), frame.get()) >= 0) {
    result.shown.push_back(Show(*frame));
    av_frame_unref(frame.get());
  }
  result.started = std::exchange(started_, {});
  if (failed && !result.started.empty()) result.started.back()->damaged = true;
  std::erase_if(unshown_, [](const auto& picture) { return !MayStillBeShown(*picture); });
  return result;
}

DecodeResult SoftwareDecoder::Decode(const AccessUnit& unit) {
  if (!context_ && !Open(unit)) return {};
  const Libav<AVPacket> packet(av_packet_alloc());
  if (!packet || av_new_packet(packet.get(), unit.bytes.size()) < 0) Die("out of memory");
  std::ranges::copy(unit.bytes, packet->data);
  packet->pts = unit.timestamp.value_or(AV_NOPTS_VALUE);
  interlaced_ |= unit.interlaced;
  DecodeResult result = Send(packet.get());
  AttachSlices(unit, result);
  AddHidden(unit, result);
  return result;
}

// libavcodec gives no sight of these, so the last picture shown stands in.
void SoftwareDecoder::AddHidden(const AccessUnit& unit, DecodeResult& result) {
  const bool av1 = codec_.type == cudaVideoCodec_AV1;
  if (!av1 && codec_.type != cudaVideoCodec_VP8) return;
  if (!result.shown.empty()) last_shown_ = result.shown.back().picture;
  const int count = av1 ? CountHiddenAv1Frames(unit.bytes) : result.shown.empty();
  for (int i = 0; i < count && last_shown_; ++i) {
    result.hidden.push_back(MakePicture(*last_shown_->frame));
    result.hidden.back()->parts = {SlicesOf(codec_, unit)};
  }
}

void SoftwareDecoder::AttachSlices(const AccessUnit& unit, DecodeResult& result) {
  CodedSlices slices = SlicesOf(codec_, unit);
  std::vector<std::shared_ptr<Picture>>& started = result.started;
  if (!codec_.start_codes) {
    for (const auto& picture : started) picture->parts = {slices};
    for (const ShownPicture& shown : result.shown) shown.picture->parts = {slices};
  } else if (!started.empty()) {
    // The others stand in for missing references, which H.264 makes up before the real picture.
    started = {codec_.type == cudaVideoCodec_H264 ? started.back() : started.front()};
    started.front()->parts.push_back(std::move(slices));
    latest_ = started.front();
  } else if (const auto first = latest_.lock(); first && slices.field && first->parts.size() == 1) {
    first->parts.push_back(std::move(slices));
    result.continued = first;
  }
}

DecodeResult SoftwareDecoder::Drain() {
  if (!context_) return {};
  DecodeResult result = Send(nullptr);
  avcodec_flush_buffers(context_.get());
  unshown_.clear();
  return result;
}

}  // namespace transcoded::sim
