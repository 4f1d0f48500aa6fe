#pragma once

// Reads values as people type them. Each failure says what was expected.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "google/protobuf/duration.pb.h"

namespace transcoded::cli {

struct PictureArea {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  bool operator==(const PictureArea&) const = default;
};

// A whole number above zero.
absl::StatusOr<int> ParseCount(absl::string_view text);

// 720 or 720p.
absl::StatusOr<int> ParseHeight(absl::string_view text);

// 1280x720.
absl::StatusOr<PictureArea> ParseSize(absl::string_view text);

// WxH+X+Y, or FFmpeg's W:H:X:Y.
absl::StatusOr<PictureArea> ParseCrop(absl::string_view text);

// Bits a second: 3000000, 3M, 2.5m, 800k, 800kbps.
absl::StatusOr<int64_t> ParseBitrate(absl::string_view text);

// Bytes: 500000, 800kB, 10MB, 1.5GiB. MB is a million, and MiB is 2^20.
absl::StatusOr<int64_t> ParseFileSize(absl::string_view text);

// 93, 95.5.
absl::StatusOr<double> ParseVmaf(absl::string_view text);

// 90, 90s, 1:30, 0:01:30.5, 1m30s, 500ms, 7d, 1d12h.
absl::StatusOr<absl::Duration> ParseTime(absl::string_view text);

void SetTime(absl::Duration time, google::protobuf::Duration* field);

// 25, 29.97, 30000/1001.
absl::StatusOr<double> ParseFrameRate(absl::string_view text);

// 2, mono, stereo, 5.1, 7.1.
absl::StatusOr<int> ParseChannels(absl::string_view text);

// 0,2; or 0+1,2, where the first of the two is made from two tracks.
absl::StatusOr<std::vector<std::vector<int>>> ParseTrackList(absl::string_view text);

// 16000, 44.1k, 48kHz.
absl::StatusOr<int> ParseSampleRate(absl::string_view text);

// -16, -23LUFS.
absl::StatusOr<double> ParseLoudness(absl::string_view text);

// eng,deu; en-GB.
absl::StatusOr<std::vector<std::string>> ParseLanguages(absl::string_view text);

// auto, cpu, gpu:N or a GPU's UUID, in the spelling that the API wants.
absl::StatusOr<std::string> ParseDevice(absl::string_view text);

}  // namespace transcoded::cli
