#pragma once

#include <ffnvcodec/nvEncodeAPI.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "tests/sim_driver/machine/faults.h"
#include "tests/sim_driver/machine/settings.h"

namespace transcoded::sim {

enum class Codec { kH264, kHevc, kAv1 };
enum class Profile { kAutomatic, kBaseline, kMain, kMain10, kHigh };

// ISO 23091-2 code points; 2 is unspecified.
struct ColourTags {
  int primaries = 2;
  int transfer = 2;
  int matrix = 2;
  std::optional<bool> full_range;
  std::optional<int> chroma_location;
  bool operator==(const ColourTags&) const = default;
};

// NV_ENC_INITIALIZE_PARAMS and NV_ENC_CONFIG, free of the differences between codecs and SDKs.
struct EncoderConfig {
  Codec codec = Codec::kH264;
  Profile profile = Profile::kAutomatic;
  int preset = 0;  // 1 to 7.
  bool low_latency = false;
  int level = 0;  // In tenths.
  bool high_tier = false;
  bool misdeclares = false;  // A fault: the headers say a level other than this one.
  Size size;
  Size max_size;
  Size display_aspect;
  int rate_numerator = 30;
  int rate_denominator = 1;
  int chroma_format = 1;
  int input_depth = 8;
  int output_depth = 8;
  uint32_t gop_length = 0;
  uint32_t idr_period = 0;
  int b_frames = 0;
  int lookahead = 0;
  int references = 0;
  bool b_references = false;
  bool spatial_aq = false;
  bool temporal_aq = false;
  int aq_strength = 0;
  int multipass = 0;
  bool needs_frame_index = false;
  NV_ENC_PARAMS_RC_MODE rate_control = NV_ENC_PARAMS_RC_VBR;
  int quality = 0;  // The QP or the target quality; 0 in VBR leaves it to the bitrate.
  double quality_fraction = 0;
  int64_t bitrate = 0;
  int64_t max_bitrate = 0;
  int64_t buffer_bits = 0;
  int64_t initial_buffer_bits = 0;
  ColourTags colour;
  bool omit_headers = false;
  bool repeat_headers = false;
  bool access_unit_delimiters = false;
  bool mastering_display = false;
  bool content_light_level = false;

  bool operator==(const EncoderConfig&) const = default;
};

// An SEI message, or an AV1 metadata OBU.
struct Metadata {
  uint32_t type;
  std::vector<uint8_t> payload;
};

const char* CodecName(Codec codec);

// What a fault's filters are matched against.
Subject SubjectOf(const EncoderConfig& config);

// Logs a violation for whatever a real encoder would refuse or get wrong.
NVENCSTATUS ReadConfig(int gpu, const NV_ENC_INITIALIZE_PARAMS& params, EncoderConfig& config);

// Whether the simulator takes the calls of this version of the API.
bool Speaks(uint32_t api_version);

// `structure.version` must be `expected`, and its reserved end must be zero.
NVENCSTATUS CheckVersion(int gpu, const void* structure, size_t bytes, uint32_t expected);
template <typename T>
NVENCSTATUS CheckVersion(int gpu, const T* structure, uint32_t expected) {
  return CheckVersion(gpu, structure, sizeof(T), expected);
}

}  // namespace transcoded::sim
