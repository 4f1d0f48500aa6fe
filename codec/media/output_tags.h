#pragma once

// Carries a source's tags and chapters to a muxer, as codec/plan/tags.h decides.

#include <string>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/plan/plan.h"

namespace transcoded::media {

// libavformat writes an MP4 track's name from the tag "title", but reads it as "name". These two
// call it the title.
std::string TitleOf(const AVStream& stream);
std::vector<std::string> TrackTagNames(const AVStream& stream);

absl::Status CopyFileTags(const AVFormatContext& source, const plan::Plan& plan,
                          AVFormatContext& to);
absl::Status CopyTrackTags(const AVStream& source, plan::Container container, bool keep_metadata,
                           AVStream& to);
absl::Status AddChapters(const plan::Plan& plan, AVFormatContext& to);
absl::Status SetTag(AVDictionary*& tags, const std::string& name, const std::string& value);

}  // namespace transcoded::media
