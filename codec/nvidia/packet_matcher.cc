#include "codec/nvidia/packet_matcher.h"

#include <algorithm>
#include <cstring>

namespace transcoded::nvidia {
namespace {

// The parser passes over packets that have no picture, or none that it can decode.
constexpr size_t kMostCandidates = 64;
constexpr size_t kStartCodeBytes = 3;
constexpr size_t kFingerprintBytes = 64;

// The start of the middle slice. The first is often part of a black bar, and so the same in every
// picture of a codec whose slices have no header to speak of.
media::Bytes FingerprintOf(const CUVIDPICPARAMS& picture) {
  if (picture.nNumSlices == 0) return {};
  const unsigned slice = picture.nNumSlices / 2;
  const size_t begin = picture.pSliceDataOffsets[slice] + kStartCodeBytes;
  const size_t end = slice + 1 < picture.nNumSlices ? picture.pSliceDataOffsets[slice + 1]
                                                    : picture.nBitstreamDataLen;
  if (begin >= end || end > picture.nBitstreamDataLen) return {};
  media::Bytes bytes(picture.pBitstreamData + begin, std::min(end - begin, kFingerprintBytes));
  // Zeros at the end may belong to the next packet's start code.
  while (!bytes.empty() && bytes.back() == 0) bytes = bytes.first(bytes.size() - 1);
  return bytes;
}

}  // namespace

void PacketMatcher::Add(int64_t number, const AVPacket& bare, bool decodable) {
  candidates_.push_back({number, media::ClonePacket(bare), decodable});
  if (candidates_.size() > kMostCandidates) candidates_.pop_front();
}

absl::StatusOr<int64_t> PacketMatcher::Match(const CUVIDPICPARAMS& picture) {
  const media::Bytes fingerprint = FingerprintOf(picture);
  const auto found = std::ranges::find_if(candidates_, [&](const Candidate& candidate) {
    return !fingerprint.empty() && (!candidate.matched || picture.second_field != 0) &&
           memmem(candidate.packet->data, candidate.packet->size, fingerprint.data(),
                  fingerprint.size()) != nullptr;
  });
  if (found == candidates_.end())
    return absl::NotFoundError("NVDEC found a picture that no packet holds");
  if (std::any_of(candidates_.begin(), found,
                  [](const Candidate& earlier) { return earlier.decodable && !earlier.matched; })) {
    return absl::NotFoundError("NVDEC passed over a picture");
  }
  candidates_.erase(candidates_.begin(), found);
  candidates_.front().matched = true;
  return candidates_.front().number;
}

}  // namespace transcoded::nvidia
