#include "codec/h264/headers.h"

#include <bit>

#include "codec/media/bitstream.h"

namespace transcoded::h264 {
namespace {

constexpr int kFrameNumBits = 4;
constexpr int kOrderCountBits = 6;
constexpr int kInitialQp = 26;

enum NalType {
  kSlice = 1,
  kIdrSlice = 5,
  kSequenceParameters = 7,
  kPictureParameters = 8,
  kFiller = 12
};

// Writes one NAL unit.
class UnitWriter {
 public:
  UnitWriter(int importance, NalType type) { Bits(8, importance << 5 | type); }

  void Flag(bool set) {
    if (used_bits_ % 8 == 0) bytes_.push_back(0);
    bytes_.back() |= (set ? 0x80 : 0) >> (used_bits_++ % 8);
  }
  // The low `count` bits.
  void Bits(int count, uint64_t value) {
    while (count-- > 0) Flag((value >> count & 1) != 0);
  }
  // Exp-Golomb codes.
  void Unsigned(uint32_t value) {
    Bits(2 * static_cast<int>(std::bit_width(value + 1)) - 1, value + 1);
  }
  void Signed(int value) { Unsigned(value > 0 ? 2 * value - 1 : -2 * value); }

  // With its stop bit.
  std::vector<uint8_t> Finish() {
    Flag(true);
    return std::move(bytes_);
  }
  std::vector<uint8_t> FinishWithOnes() {
    while (used_bits_ % 8 != 0) Flag(true);
    return std::move(bytes_);
  }

 private:
  std::vector<uint8_t> bytes_;
  int used_bits_ = 0;
};

void WriteVui(const plan::EncoderSettings& settings, const StreamFormat& format, UnitWriter& out) {
  constexpr int kSquarePixels = 1;
  constexpr int kStatedAspect = 255;
  AVRational aspect{};
  av_reduce(&aspect.num, &aspect.den, settings.pixel_aspect.num, settings.pixel_aspect.den,
            UINT16_MAX);
  out.Flag(true);  // aspect_ratio_info_present_flag
  out.Bits(8, aspect.num == aspect.den ? kSquarePixels : kStatedAspect);
  if (aspect.num != aspect.den) {
    out.Bits(16, aspect.num);
    out.Bits(16, aspect.den);
  }
  out.Flag(false);  // overscan_info_present_flag
  out.Flag(true);   // video_signal_type_present_flag
  out.Bits(3, 5);   // video_format: unspecified
  out.Flag(false);  // video_full_range_flag
  out.Flag(true);   // colour_description_present_flag
  out.Bits(8, settings.color.primaries);
  out.Bits(8, settings.color.transfer);
  out.Bits(8, settings.color.matrix);
  out.Flag(false);  // chroma_loc_info_present_flag
  out.Flag(true);   // timing_info_present_flag; a tick is a field.
  out.Bits(32, settings.frame_rate.den);
  out.Bits(32, 2 * static_cast<uint64_t>(settings.frame_rate.num));
  out.Flag(false);   // fixed_frame_rate_flag
  out.Bits(3, 0);    // No HRD parameters of either kind, and no pic_struct.
  out.Flag(true);    // bitstream_restriction_flag
  out.Flag(true);    // motion_vectors_over_pic_boundaries_flag
  out.Unsigned(0);   // max_bytes_per_pic_denom
  out.Unsigned(0);   // max_bits_per_mb_denom
  out.Unsigned(13);  // log2_max_mv_length_horizontal
  out.Unsigned(11);  // log2_max_mv_length_vertical
  out.Unsigned(format.reorder_delay());
  out.Unsigned(format.reference_frames());  // max_dec_frame_buffering
}

std::vector<uint8_t> SequenceParameters(const plan::EncoderSettings& settings,
                                        const StreamFormat& format) {
  const bool high = settings.profile == plan::Profile::kHigh;
  UnitWriter out(3, kSequenceParameters);
  out.Bits(8, high ? 100 : 77);
  out.Bits(8, high ? 0 : 0x40);  // constraint_set1_flag
  out.Bits(8, format.level);
  out.Unsigned(0);  // seq_parameter_set_id
  if (high) {
    out.Unsigned(1);  // chroma_format_idc: 4:2:0
    out.Unsigned(0);  // bit_depth_luma_minus8
    out.Unsigned(0);  // bit_depth_chroma_minus8
    out.Bits(2, 0);   // Not lossless, and no scaling matrices.
  }
  out.Unsigned(kFrameNumBits - 4);
  out.Unsigned(0);  // pic_order_cnt_type
  out.Unsigned(kOrderCountBits - 4);
  out.Unsigned(format.reference_frames());
  out.Flag(false);  // gaps_in_frame_num_value_allowed_flag
  out.Unsigned(format.grid.columns - 1);
  out.Unsigned(format.grid.rows - 1);
  out.Flag(true);  // frame_mbs_only_flag
  out.Flag(true);  // direct_8x8_inference_flag
  const int right = (16 * format.grid.columns - settings.size.width) / 2;
  const int bottom = (16 * format.grid.rows - settings.size.height) / 2;
  const bool cropped = right != 0 || bottom != 0;
  out.Flag(cropped);
  if (cropped) {
    for (const int offset : {0, right, 0, bottom}) out.Unsigned(offset);
  }
  out.Flag(true);  // vui_parameters_present_flag
  WriteVui(settings, format, out);
  return out.Finish();
}

std::vector<uint8_t> PictureParameters(const plan::EncoderSettings& settings) {
  UnitWriter out(3, kPictureParameters);
  out.Unsigned(0);  // pic_parameter_set_id
  out.Unsigned(0);  // seq_parameter_set_id
  out.Flag(true);   // entropy_coding_mode_flag: CABAC
  out.Flag(false);  // bottom_field_pic_order_in_frame_present_flag
  out.Unsigned(0);  // num_slice_groups_minus1
  out.Unsigned(0);  // num_ref_idx_l0_default_active_minus1
  out.Unsigned(0);  // num_ref_idx_l1_default_active_minus1
  out.Bits(3, 0);   // No weighted prediction of either kind.
  out.Signed(kInitialQp - 26);
  out.Signed(0);   // pic_init_qs_minus26
  out.Signed(0);   // chroma_qp_index_offset
  out.Bits(3, 0);  // No deblocking control, constrained intra prediction or redundant pictures.
  if (settings.profile == plan::Profile::kHigh) {
    out.Flag(true);   // transform_8x8_mode_flag
    out.Flag(false);  // pic_scaling_matrix_present_flag
    out.Signed(0);    // second_chroma_qp_index_offset
  }
  return out.Finish();
}

// A P-frame's list begins with the reference that was decoded last, which may be a B-frame.
void WriteListOfP(const Picture& picture, UnitWriter& out) {
  const int distance = picture.frame_num - picture.references[0]->frame_num;
  out.Flag(distance != 1);  // ref_pic_list_modification_flag_l0
  if (distance == 1) return;
  out.Unsigned(0);  // modification_of_pic_nums_idc: subtract
  out.Unsigned(distance - 1);
  out.Unsigned(3);  // The end.
}

}  // namespace

std::vector<uint8_t> ParameterSets(const plan::EncoderSettings& settings,
                                   const StreamFormat& format) {
  std::vector<uint8_t> stream;
  AppendUnit(SequenceParameters(settings, format), stream);
  AppendUnit(PictureParameters(settings), stream);
  return stream;
}

std::vector<uint8_t> SliceHeader(const Picture& picture, int slice_qp) {
  const bool idr = picture.kind == PictureKind::kIdr;
  UnitWriter out(idr ? 3 : picture.is_reference() ? 2 : 0, idr ? kIdrSlice : kSlice);
  out.Unsigned(0);                                       // first_mb_in_slice
  out.Unsigned(idr ? 7 : picture.is_b_frame() ? 6 : 5);  // slice_type, the same for the picture
  out.Unsigned(0);                                       // pic_parameter_set_id
  out.Bits(kFrameNumBits, picture.frame_num);
  if (idr) out.Unsigned(picture.idr_id);
  out.Bits(kOrderCountBits, picture.order_count);
  if (picture.is_b_frame()) out.Flag(true);  // direct_spatial_mv_pred_flag
  if (!idr) out.Flag(false);                 // num_ref_idx_active_override_flag
  if (picture.kind == PictureKind::kP) WriteListOfP(picture, out);
  // A B-frame's lists begin with the nearest reference on each side.
  if (picture.is_b_frame()) out.Bits(2, 0);
  // References are short-term, and the oldest one leaves.
  if (picture.is_reference()) out.Bits(idr ? 2 : 1, 0);
  if (!idr) out.Unsigned(0);  // cabac_init_idc
  out.Signed(slice_qp - kInitialQp);
  return out.FinishWithOnes();
}

void AppendUnit(const std::vector<uint8_t>& unit, std::vector<uint8_t>& stream) {
  for (const uint8_t byte : {0, 0, 0, 1}) stream.push_back(byte);
  media::AppendEscaped(unit, stream);
  // It would be taken for part of the next start code.
  if (stream.back() == 0) stream.push_back(3);
}

void AppendFiller(size_t bytes, std::vector<uint8_t>& stream) {
  std::vector<uint8_t> unit(std::max<size_t>(bytes, 6) - 4, 0xff);
  unit.front() = kFiller;
  unit.back() = 0x80;
  AppendUnit(unit, stream);
}

}  // namespace transcoded::h264
