#pragma once

#include "tests/sim_driver/machine/settings.h"
#include "tests/sim_driver/nvdec/picture.h"

namespace transcoded::sim {

struct DecoderCodec {
  cudaVideoCodec type;
  const char* name;
  const char* libav_decoder;
  // Pictures are found by start code, and may be coded out of order. The other codecs come a
  // whole frame to a packet.
  bool start_codes;
  int size_alignment;
  int min_width;
  int min_height;
  int max_side;
  int max_macroblocks;
};

// Null for a codec that is not simulated.
const DecoderCodec* FindDecoderCodec(cudaVideoCodec type);

// For a fault's `with=`.
std::vector<std::string_view> TraitsOf(cudaVideoCodec type, unsigned extra_bits);

// Fills the outputs of `caps` from its three inputs.
void FillDecoderCaps(const Card& card, CUVIDDECODECAPS& caps);

}  // namespace transcoded::sim
