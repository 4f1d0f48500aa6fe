#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "transcode/v1/spec.pb.h"

namespace transcoded::cli {

// The files under a folder, and where each video's output goes. All paths are relative, and each
// list is in order of name.
struct FolderTree {
  struct Video {
    std::filesystem::path input;
    // The input's path with the ending in place of its extension, and with the ending after it.
    std::filesystem::path short_output;
    std::filesystem::path long_output;
    // Another video has the same short one.
    bool collides = false;
  };

  // Leaves out what is under `excluded`, or under a hidden folder.
  static absl::StatusOr<FolderTree> Read(const std::filesystem::path& root,
                                         const std::filesystem::path& excluded,
                                         const std::string& ending);

  std::vector<Video> videos;
  // Subtitles, descriptions and artwork, and whatever is named after a video.
  std::vector<std::filesystem::path> sidecars;
  std::vector<std::filesystem::path> others;
  std::vector<std::filesystem::path> hidden;
};

// By its extension.
bool IsMediaName(const std::filesystem::path& file);

// Such as ".mp4". An output of many files gets a folder to itself, as in "/index.m3u8".
std::string OutputEnding(const transcode::v1::TranscodeSpec& spec);

// The file that shows an output to be there: of numbered stills or clips, the first.
std::filesystem::path WitnessOf(const std::filesystem::path& output);

// Its size and modification time, which a move to another disk keeps. Empty if it is not there.
std::string VersionOf(const std::filesystem::path& file);

}  // namespace transcoded::cli
