#include "codec/media/audio_header.h"

namespace transcoded::media {
namespace {

// Longer than any of the headers.
constexpr size_t kShortestFrame = 8;

std::optional<AudioHeader> ReadAdts(Bytes frame) {
  constexpr int kRates[] = {96000, 88200, 64000, 48000, 44100, 32000, 24000,
                            22050, 16000, 12000, 11025, 8000,  7350};
  const size_t rate = (frame[2] >> 2) & 0x0F;
  if (frame[0] != 0xFF || (frame[1] & 0xF6) != 0xF0 || rate >= std::size(kRates)) return {};
  const int layout = ((frame[2] & 1) << 2) | (frame[3] >> 6);
  return AudioHeader{layout == 7 ? 8 : layout, kRates[rate]};
}

std::optional<AudioHeader> ReadDolby(Bytes frame) {
  constexpr int kRates[] = {48000, 44100, 32000};
  constexpr int kChannelsOfMode[] = {2, 1, 2, 3, 3, 4, 4, 5};
  constexpr int kLastAc3Version = 10;
  const size_t rate = frame[4] >> 6;
  if (frame[0] != 0x0B || frame[1] != 0x77 || rate >= std::size(kRates)) return {};
  if (frame[5] >> 3 > kLastAc3Version) {
    return AudioHeader{kChannelsOfMode[(frame[4] >> 1) & 7] + (frame[4] & 1), kRates[rate]};
  }
  // Between the mode and the bass channel's flag lie two-bit fields that only some modes have.
  constexpr int kFieldsOfMode[] = {0, 0, 1, 1, 1, 2, 1, 2};
  const int mode = frame[6] >> 5;
  const int bass = (frame[6] >> (4 - 2 * kFieldsOfMode[mode])) & 1;
  return AudioHeader{kChannelsOfMode[mode] + bass, kRates[rate]};
}

}  // namespace

std::optional<AudioHeader> ReadAudioHeader(AVCodecID codec, Bytes frame) {
  if (frame.size() < kShortestFrame) return {};
  if (codec == AV_CODEC_ID_AAC) return ReadAdts(frame);
  if (codec == AV_CODEC_ID_AC3 || codec == AV_CODEC_ID_EAC3) return ReadDolby(frame);
  return {};
}

}  // namespace transcoded::media
