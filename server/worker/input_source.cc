#include "server/worker/input_source.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "server/common/remote/input_link.h"

namespace transcoded::worker {
namespace {

class RemoteSource final : public media::ByteSource {
 public:
  RemoteSource(remote::RemoteInput input, media::ProgressTracker& tracker, remote::RenewUrl renew)
      : tracker_(tracker),
        reader_(std::move(input), [&tracker] { return tracker.Step(); }, std::move(renew)) {}

  std::optional<int64_t> size() const override { return reader_.size(); }

  std::string Identity() const override {
    const remote::RemoteInput& input = reader_.input();
    if (input.version.validator.empty()) return "";
    // The daemon signs its own URLs anew for each task, in the query.
    return absl::StrCat(input.url.host, ":", input.url.port, input.url.path, "?",
                        input.renewable ? "" : input.url.query, " ", input.version.size, " ",
                        input.version.validator);
  }

  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override {
    RETURN_IF_ERROR(tracker_.Step());
    const media::ProgressTracker::Doing waiting(tracker_,
                                                media::ProgressTracker::Activity::kWaitingForPeer);
    return reader_.Read(offset, buffer);
  }

 private:
  media::ProgressTracker& tracker_;
  remote::RangeReader reader_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<media::ByteSource>> SourceOfInput(int fd,
                                                                 media::ProgressTracker& tracker,
                                                                 remote::RenewUrl renew) {
  if (!remote::IsInputLink(fd)) return media::SourceOfDescriptor(fd, tracker);
  ASSIGN_OR_RETURN(remote::RemoteInput input, remote::ReadInputLink(fd));
  return std::make_unique<RemoteSource>(std::move(input), tracker, std::move(renew));
}

absl::StatusOr<FurtherSources> SourcesOfFurtherInputs(const control::TaskFiles& files,
                                                      media::ProgressTracker& tracker) {
  FurtherSources sources;
  for (const auto& [label, file] : files) {
    absl::string_view name = label;
    if (!absl::ConsumePrefix(&name, control::kFurtherInputPrefix)) continue;
    // The daemon marks none of them as renewable.
    ASSIGN_OR_RETURN(sources.owned.emplace_back(), SourceOfInput(file.get(), tracker, nullptr));
    sources.by_name.emplace(name, sources.owned.back().get());
  }
  return sources;
}

}  // namespace transcoded::worker
