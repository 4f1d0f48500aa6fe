#include "codec/pipeline/lost_metadata.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "codec/media/unread_metadata.h"

namespace transcoded::pipeline {
namespace {

bool HasTagsBesideTitle(const AVChapter* chapter) {
  return av_dict_count(chapter->metadata) >
         (media::TagOf(chapter->metadata, "title").empty() ? 0 : 1);
}

}  // namespace

absl::Status WarnOfLostMetadata(media::ByteSource& bytes, const media::Demuxer& demuxer,
                                std::span<plan::Plan> plans) {
  if (std::ranges::none_of(plans, &plan::Plan::keep_metadata)) return absl::OkStatus();
  const AVFormatContext& format = demuxer.format();
  media::Avio input(bytes);
  const media::HeaderReader read = std::bind_front(&media::Avio::ReadAgain, &input);
  std::set<std::string> lost;
  if (media::IsOneOf(*format.iformat, "mov")) {
    lost = media::FindUnreadMp4Boxes(read);
  } else if (!media::IsOneOf(*format.iformat, "matroska")) {
    // Matroska has these only in tags and attachments, which the plan accounts for.
    lost = media::FindUnreadMetadataBlocks(read, input.size());
  }
  RETURN_IF_ERROR(input.status());
  if (std::ranges::any_of(std::span(format.chapters, format.nb_chapters), HasTagsBesideTitle))
    lost.insert("the chapters' tags");
  for (plan::Plan& plan : plans) {
    if (!plan.keep_metadata || lost.empty()) continue;
    plan.notes.Warn(
        plan::Warning::kMetadataDropped,
        "metadata that cannot be carried over was dropped: " + absl::StrJoin(lost, ", "));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
