#include "tests/sim_driver/nvdec/parser.h"

#include <algorithm>
#include <tuple>

namespace transcoded::sim {
namespace {

bool IsSameSequence(const CUVIDEOFORMAT& a, const CUVIDEOFORMAT& b) {
  const auto key = [](const CUVIDEOFORMAT& f) {
    const auto& area = f.display_area;
    const auto& signal = f.video_signal_description;
    return std::make_tuple(f.coded_width, f.coded_height, area.left, area.top, area.right,
                           area.bottom, f.chroma_format, f.bit_depth_luma_minus8,
                           f.display_aspect_ratio.x, f.display_aspect_ratio.y,
                           int{signal.video_full_range_flag}, signal.color_primaries,
                           signal.transfer_characteristics, signal.matrix_coefficients);
  };
  return key(a) == key(b);
}

int64_t FrameDuration(const CUVIDEOFORMAT& format, int64_t clock_rate) {
  if (clock_rate == 0) clock_rate = 10'000'000;
  const auto& rate = format.frame_rate;
  return rate.numerator > 0 ? clock_rate * rate.denominator / rate.numerator : clock_rate / 30;
}

bool Suffers(std::string_view fault, const CUVIDEOFORMAT& format) {
  return Spoils(fault, CurrentGpu(),
                {{format.display_area.right, format.display_area.bottom},
                 {static_cast<int>(format.coded_width), static_cast<int>(format.coded_height)},
                 TraitsOf(format.codec, format.bit_depth_luma_minus8)});
}

// The bit follows the frame marker and the profile, which in profile 3 has a third bit.
bool IsVp9ShowExistingFrame(uint8_t first_byte) {
  return (first_byte & ((first_byte & 0x30) == 0x30 ? 0x04 : 0x08)) != 0;
}

}  // namespace

ParserCallback& CurrentParserCallback() {
  thread_local ParserCallback callback;
  return callback;
}

Parser::Parser(const DecoderCodec& codec, const CUVIDPARSERPARAMS& params)
    : codec_(codec), params_(params), splitter_(codec), decoder_(codec) {
  static std::atomic<int> parsers = 0;
  serial_number_ = ++parsers;
  const CUVIDEOFORMATEX* info = params.pExtVideoInfo;
  if (info != nullptr && (codec.start_codes || codec.type == cudaVideoCodec_AV1)) {
    // A long header runs past the end of the structure; FFmpeg allocates room for that.
    const uint8_t* start = info->raw_seqhdr_data;
    header_.assign(start, start + info->format.seqhdr_data_length);
  }
}

bool Parser::Parse(const CUVIDSOURCEDATAPACKET& packet) {
  const bool end_of_stream = packet.flags & CUVID_PKT_ENDOFSTREAM;
  const bool end_of_picture = packet.flags & CUVID_PKT_ENDOFPICTURE;
  std::vector<AccessUnit> units;
  if (packet.flags & CUVID_PKT_DISCONTINUITY) units = splitter_.Split({}, std::nullopt, true);

  std::vector<uint8_t> bytes = std::exchange(header_, {});
  bytes.insert(bytes.end(), packet.payload, packet.payload + packet.payload_size);
  std::optional<int64_t> timestamp;
  if (packet.flags & CUVID_PKT_TIMESTAMP) timestamp = packet.timestamp;
  // As on an H100, this counts a picture that an earlier packet without the flag left waiting.
  int pictures = 0;
  for (AccessUnit& unit : splitter_.Split(bytes, timestamp, end_of_stream || end_of_picture)) {
    if (end_of_picture && codec_.start_codes && !SlicesOf(codec_, unit).offsets.empty() &&
        ++pictures > 1) {
      Violation(CurrentGpu(), "end_of_picture", "a second picture or field in the packet is lost");
      break;
    }
    units.push_back(std::move(unit));
  }

  bool ok = true;
  for (const AccessUnit& unit : units) ok = ok && Decode(unit);
  if (!ok || !end_of_stream) return ok;
  if (!Report(decoder_.Drain())) return false;
  if (delayed_) display_queue_.push_back(*std::exchange(delayed_, std::nullopt));
  if (!DisplayDownTo(0)) return false;
  waiting_.clear();
  if ((packet.flags & CUVID_PKT_NOTIFY_EOS) && params_.pfnDisplayPicture != nullptr) {
    params_.pfnDisplayPicture(params_.pUserData, nullptr);
  }
  return true;
}

// As on an H100 with driver 580: VP9's order to show an earlier picture is ignored, and after a
// hidden frame of VP8 or VP9 the timestamps run behind the pictures.
bool Parser::Decode(const AccessUnit& unit) {
  const bool vp9 = codec_.type == cudaVideoCodec_VP9;
  if (vp9 && IsVp9ShowExistingFrame(unit.bytes.front())) return true;
  if (format_ && Suffers("skip", *format_)) return true;
  const DecodeResult result = decoder_.Decode(unit);
  if (vp9 && result.started.size() > result.shown.size()) stray_timestamps_.insert(last_timestamp_);
  if (codec_.type == cudaVideoCodec_VP8 && result.shown.empty() && unit.timestamp) {
    stray_timestamps_.insert(*unit.timestamp);
  }
  return Report(result);
}

bool Parser::Report(const DecodeResult& result) {
  // What is about to be shown must keep its index, although libavcodec may have let go of it.
  std::vector<Libav<AVFrame>> references;
  for (const ShownPicture& shown : result.shown) {
    references.emplace_back(av_frame_clone(shown.picture->frame.get()));
    if (!references.back()) Die("out of memory");
  }
  waiting_.insert(waiting_.end(), result.started.begin(), result.started.end());
  if (!AnnounceWaiting()) return false;
  for (const std::shared_ptr<Picture>& hidden : result.hidden) {
    if (Suffers("overlook", hidden->format)) continue;
    if (!Announce(hidden)) return false;
    Release(slots_[IndexOf(hidden)]);
  }
  if (result.continued && IndexOf(result.continued) >= 0 && !AnnounceParts(result.continued)) {
    return false;
  }
  for (const ShownPicture& shown : result.shown) {
    if (!Show(shown)) return false;
  }
  return AnnounceWaiting();
}

bool Parser::AnnounceWaiting() {
  while (!waiting_.empty()) {
    const std::shared_ptr<Picture> picture = waiting_.front();
    if (!SoftwareDecoder::MayStillBeShown(*picture)) {
      waiting_.pop_front();
      continue;
    }
    if (format_ && codec_.start_codes) {
      // A new sequence starts once the old one is all shown. Otherwise one index is kept back for
      // a picture that is shown before its turn.
      const size_t needed = IsSameSequence(*format_, picture->format) ? 2 : slots_.size();
      while (FreeSlots() < needed && !display_queue_.empty()) {
        if (!DisplayDownTo(display_queue_.size() - 1)) return false;
      }
      if (FreeSlots() < needed) return true;
    }
    waiting_.pop_front();
    if (!Announce(picture)) return false;
  }
  return true;
}

bool Parser::StartSequence(const Picture& first) {
  const CUVIDEOFORMAT& format = first.format;
  if (delayed_) display_queue_.push_back(*std::exchange(delayed_, std::nullopt));
  if (!DisplayDownTo(0)) return false;
  int answer = 1;
  if (params_.pfnSequenceCallback != nullptr) {
    CUVIDEOFORMATEX extended = {.format = format};
    if (format.codec == cudaVideoCodec_AV1) {
      extended.av1.max_width = first.greatest.width;
      extended.av1.max_height = first.greatest.height;
      extended.format.seqhdr_data_length = sizeof extended.av1;
    }
    CurrentParserCallback().sequence = true;
    answer = params_.pfnSequenceCallback(params_.pUserData, &extended.format);
    CurrentParserCallback().sequence = false;
  }
  format_.reset();
  slots_.clear();
  if (answer <= 0) return false;
  const unsigned count = answer > 1 ? answer : params_.ulMaxNumDecodeSurfaces;
  if (count < format.min_num_decode_surfaces || count > kMaxDecodeSurfaces) {
    return Refuse(false, CurrentGpu(), "decode_surfaces",
                  "the parser was given " + std::to_string(count) + " surfaces");
  }
  format_ = format;
  slots_.resize(count);
  return true;
}

bool Parser::Announce(const std::shared_ptr<Picture>& picture) {
  const CUVIDEOFORMAT& format = picture->format;
  if ((!format_ || !IsSameSequence(*format_, format)) && !StartSequence(*picture)) return false;
  // libavcodec may deepen its reordering later, but a real parser states its need once a sequence.
  if (format_) picture->format.min_num_decode_surfaces = format_->min_num_decode_surfaces;
  while (FreeSlots() == 0 && !display_queue_.empty()) {
    if (!DisplayDownTo(display_queue_.size() - 1)) return false;
  }
  const auto slot = std::ranges::min_element(slots_, {}, [](const Slot& candidate) {
    return std::pair(candidate.picture != nullptr, candidate.freed_at);
  });
  slot->picture = picture;
  picture->parser = serial_number_;
  return AnnounceParts(picture);
}

bool Parser::AnnounceParts(const std::shared_ptr<Picture>& picture) {
  if (params_.pfnDecodePicture == nullptr) return true;
  const CUVIDEOFORMAT& format = picture->format;
  // libavcodec may show a picture that it made up.
  if (picture->parts.empty()) picture->parts.emplace_back();
  while (picture->announced_parts < picture->parts.size()) {
    CUVIDPICPARAMS params = {};
    params.second_field = picture->announced_parts;
    const CodedSlices& slices = picture->parts[picture->announced_parts++];
    params.PicWidthInMbs =
        (format.coded_width + (format.codec <= cudaVideoCodec_MPEG2 ? 0 : 15)) / 16;
    params.FrameHeightInMbs = (format.coded_height + 15) / 16;
    params.CurrPicIdx = IndexOf(picture);
    params.field_pic_flag = slices.field;
    params.bottom_field_flag = slices.bottom_field;
    params.pBitstreamData = slices.bytes.data();
    params.nBitstreamDataLen = slices.bytes.size();
    params.pSliceDataOffsets = slices.offsets.data();
    params.nNumSlices = slices.offsets.size();
    if (format.codec == cudaVideoCodec_AV1)
      params.CodecSpecific.av1.decodePicIdx = params.CurrPicIdx;
    CurrentParserCallback().picture = picture;
    const int answer = params_.pfnDecodePicture(params_.pUserData, &params);
    CurrentParserCallback().picture = nullptr;
    if (answer == 0) return false;
  }
  return true;
}

bool Parser::Show(const ShownPicture& shown) {
  if (!AnnounceWaiting()) return false;
  if (IndexOf(shown.picture) < 0) {
    std::erase(waiting_, shown.picture);
    if (!Announce(shown.picture)) return false;
  }
  const CUVIDEOFORMAT& format = shown.picture->format;
  CUVIDPARSERDISPINFO info{IndexOf(shown.picture), !shown.interlaced, shown.top_field_first,
                           shown.repeated_fields, TakeTimestamp(shown)};
  const auto suffers = [&](std::string_view fault) { return Suffers(fault, format); };
  if (suffers("drop")) {
    stray_timestamps_.insert(info.timestamp);
    return true;
  }
  if (suffers("mistime")) info.timestamp = next_timestamp_;
  slots_[info.picture_index].queued_for_display = true;
  if (!delayed_ && suffers("delay")) {
    delayed_ = info;
    return true;
  }
  display_queue_.push_back(info);
  if (suffers("repeat")) display_queue_.push_back(info);
  if (delayed_) {
    std::swap(delayed_->timestamp, display_queue_.back().timestamp);
    display_queue_.push_back(*std::exchange(delayed_, std::nullopt));
  }
  return DisplayDownTo(params_.ulMaxDisplayDelay);
}

int64_t Parser::TakeTimestamp(const ShownPicture& shown) {
  stray_timestamps_.insert(shown.timestamp.value_or(next_timestamp_));
  last_timestamp_ = stray_timestamps_.extract(stray_timestamps_.begin()).value();
  next_timestamp_ = static_cast<uint64_t>(last_timestamp_) +
                    FrameDuration(shown.picture->format, params_.ulClockRate);
  return last_timestamp_;
}

bool Parser::DisplayDownTo(size_t count) {
  while (display_queue_.size() > count) {
    CUVIDPARSERDISPINFO info = display_queue_.front();
    display_queue_.pop_front();
    Slot& slot = slots_[info.picture_index];
    slot.queued_for_display = false;
    if (codec_.type != cudaVideoCodec_VP9) Release(slot);
    if (params_.pfnDisplayPicture == nullptr) continue;
    if (params_.pfnDisplayPicture(params_.pUserData, &info) == 0) return false;
  }
  return true;
}

int Parser::IndexOf(const std::shared_ptr<Picture>& picture) const {
  const auto slot = std::ranges::find(slots_, picture, &Slot::picture);
  return slot != slots_.end() ? slot - slots_.begin() : -1;
}

size_t Parser::FreeSlots() {
  size_t count = 0;
  for (Slot& slot : slots_) {
    if (slot.picture && !slot.queued_for_display &&
        !SoftwareDecoder::MayStillBeShown(*slot.picture)) {
      Release(slot);
    }
    count += slot.picture == nullptr;
  }
  return count;
}

void Parser::Release(Slot& slot) { slot = {.freed_at = ++releases_}; }

}  // namespace transcoded::sim
