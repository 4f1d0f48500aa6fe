#include "codec/plan/library_plan.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"

extern "C" {
#include <libavcodec/codec_desc.h>
}

namespace transcoded::plan {
namespace {

// A misspelt name would otherwise skip nothing.
absl::StatusOr<std::string> VideoCodecNamed(const std::string& typed) {
  std::string name = absl::AsciiStrToLower(typed);
  if (name == "h265") name = "hevc";
  if (name == "avc") name = "h264";
  const AVCodecDescriptor* codec = avcodec_descriptor_get_by_name(name.c_str());
  if (codec != nullptr && codec->type == AVMEDIA_TYPE_VIDEO) return name;
  return Error(kInvalidSpec, absl::StrCat("there is no video codec \"", typed,
                                          "\" to skip: use a name that probe shows, such as hevc"));
}

}  // namespace

absl::StatusOr<std::string> ReasonToSkip(const SourceInfo& source, const Request& request) {
  if (request.live &&
      (request.keep_metadata || request.only_if_smaller || !request.skip_codecs.empty())) {
    return Error(
        kInvalidSpec,
        "a live stream cannot keep a file's metadata, or be skipped for its size or codec");
  }
  std::string reason;
  for (const std::string& typed : request.skip_codecs) {
    ASSIGN_OR_RETURN(const std::string codec, VideoCodecNamed(typed));
    if (source.video && source.video->codec == codec) reason = "the video is already " + codec;
  }
  return reason;
}

absl::Status CheckLibraryOptions(const Request& request, Plan& plan) {
  if (request.only_if_smaller && (plan.variants.size() != 1 || plan.package || plan.sprites ||
                                  plan.numbered_stills || plan.IsClips())) {
    return Error(kInvalidSpec, "only an output of one file can be compared with the input's size");
  }
  if (request.keep_metadata && (plan.IsImages() || IsSubtitleFile(plan.container))) {
    plan.notes.Warn(Warning::kMetadataDropped,
                    "any tags and cover art were dropped, as this output cannot hold them");
  }
  return absl::OkStatus();
}

}  // namespace transcoded::plan
