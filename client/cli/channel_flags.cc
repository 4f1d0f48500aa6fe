#include "client/cli/channel_flags.h"

#include "absl/strings/match.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/cli/values.h"

namespace transcoded::cli {
namespace {

namespace v1 = transcode::v1;

absl::Status SetUrlOnce(const std::string& text, std::string& url) {
  if (SchemeOf(text).empty()) return Error(kInvalidSpec, "expected a URL");
  if (!url.empty() && url != text) return Error(kInvalidSpec, "a channel has only one");
  url = text;
  return absl::OkStatus();
}

absl::Status SetSlate(const std::string& text, v1::ChannelSpec& channel) {
  if (text.empty() || text == "-" || !SchemeOf(text).empty())
    return Error(kInvalidSpec, "expected the path of an image, or none");
  if (absl::EqualsIgnoreCase(text, "none")) {
    channel.set_no_slate(true);
  } else {
    channel.set_slate_path(text);
  }
  return absl::OkStatus();
}

absl::Status SetRetention(const std::string& text, v1::TranscodeSpec& output) {
  const absl::Duration time = ParseTime(text).value_or(absl::ZeroDuration());
  if (time == absl::ZeroDuration())
    return Error(kInvalidSpec, "expected a time above zero, such as 30m, 12h or 7d");
  SetTime(time, output.mutable_retention());
  return absl::OkStatus();
}

}  // namespace

std::vector<ValueFlag> ChannelFlags(v1::ChannelSpec& channel, v1::TranscodeSpec& output) {
  return {
      {"--backup", "URL", "A second source, which is on air whenever IN is not",
       [&](const std::string& text) { return SetUrlOnce(text, *channel.mutable_backup_url()); },
       /*repeatable=*/true},
      {"--slate", "IMAGE|none", "What is shown while no source is on air (default black)",
       [&](const std::string& text) { return SetSlate(text, channel); }},
      {"--webhook", "URL", "Where to report each change of state",
       [&](const std::string& text) { return SetUrlOnce(text, *channel.mutable_webhook_url()); },
       /*repeatable=*/true},
      {"--retention", "TIME", "Remove this recording's files once they are so old, such as 7d",
       [&](const std::string& text) { return SetRetention(text, output); }},
  };
}

}  // namespace transcoded::cli
