#include "server/daemon/jobs/channel_spec.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/jobs/channel_run.h"
#include "server/daemon/jobs/live_url.h"
#include "server/daemon/jobs/output_overlap.h"
#include "server/daemon/storage/output_checks.h"

namespace transcoded::jobs {
namespace {

absl::Status CheckChannelFields(const v1::ChannelSpec& spec, const v1::TranscodeStart& start,
                                const std::vector<JobOutput>& outputs) {
  const auto any_output = [&](auto predicate) { return std::ranges::any_of(outputs, predicate); };
  const std::pair<bool, const char*> mistakes[] = {
      {start.input_url().empty() || !start.input_path().empty(),
       "a channel's source is a URL, such as srt://, rtmp://, rtsp:// or that of an HLS playlist"},
      {start.input_url() == spec.backup_url(), "a channel's backup must differ from its source"},
      {start.validate_only(), "a channel has no dry run"},
      {start.has_reconnect_timeout(),
       "a channel waits for its source for ever, so it has no reconnect timeout"},
      {start.spec().has_start() || start.spec().has_duration() || start.spec().has_end(),
       "a channel runs until it is stopped, so it has no start, duration or end"},
      {std::ranges::any_of(start.inputs(), [](const auto& input) { return input.path().empty(); }),
       "a channel's images are paths under a media root"},
      {any_output([](const JobOutput& one) { return one.destination == JobOutput::kClient; }),
       "a channel's output is a path under a media root, or a URL to push to"},
      {any_output([](const JobOutput& one) {
         const std::string folder = std::filesystem::path(one.location).parent_path();
         const std::string named = NamesPackage(one.name) ? one.location : folder;
         return one.destination == JobOutput::kFolder &&
                std::ranges::any_of(std::string_view("YmdHMSF"), [&](char field) {
                  return absl::StrContains(named, std::string{'%', field});
                });
       }),
       "strftime fields belong in a recording's file name, not in a folder's or a playlist's"}};
  for (const auto& [made, why] : mistakes) {
    if (made) return Error(kInvalidSpec, why);
  }
  return absl::OkStatus();
}

absl::Status CheckChannelOutputs(const Services& services, const v1::ChannelSpec& spec,
                                 const std::vector<JobOutput>& outputs) {
  std::set<std::string> pushes;
  std::vector<JobOutput> files;
  for (const JobOutput& output : outputs) {
    if (output.destination == JobOutput::kUrl) {
      if (pushes.insert(output.location).second) continue;
      return Error(kInvalidSpec, "two outputs push the same stream to " + output.label());
    }
    ASSIGN_OR_RETURN(const storage::OutputFolder folder,
                     spec.create_folders() ? services.roots.MakeFolderOf(output.location)
                                           : services.roots.OpenFolderOf(output.location));
    RETURN_IF_ERROR(storage::CheckCanWrite(folder, output.name));
    RETURN_IF_ERROR(storage::CheckReplaceable(folder, output.name, /*input=*/-1));
    files.push_back(output);
    files.back().index = static_cast<int>(files.size()) - 1;
  }
  return CheckNoOverlap(services, files, ExpectedFiles(files));
}

}  // namespace

v1::TranscodeStart StartOf(const v1::ChannelSpec& spec) {
  v1::TranscodeStart start = spec.transcode();
  start.mutable_spec()->set_live(true);
  for (v1::FurtherOutput& further : *start.mutable_also()) further.mutable_spec()->set_live(true);
  return start;
}

absl::StatusOr<ChannelCommand> CommandOf(const Services& services, const v1::ChannelSpec& spec) {
  ASSIGN_OR_RETURN(ChannelCommand command,
                   ChannelCommand::Create(services, OutputsOf(StartOf(spec))));
  command.open().set_stored(true);
  return command;
}

absl::StatusOr<UniqueFd> AddSlate(const Services& services, const v1::ChannelSpec& spec,
                                  ChannelCommand& command) {
  command.open().set_slate(!spec.no_slate());
  if (!spec.has_slate_path()) return UniqueFd();
  absl::StatusOr<UniqueFd> image = services.roots.OpenInput(spec.slate_path());
  RETURN_IF_ERROR(WhileDoing("the slate", image.status()));
  command.open().set_slate_image(command.AddDescriptor(image->get()));
  return image;
}

absl::Status CheckChannel(const Services& services, const v1::ChannelSpec& spec) {
  const v1::TranscodeStart start = StartOf(spec);
  RETURN_IF_ERROR(CheckStart(start, JobKind::kStoredChannel));
  const std::vector<JobOutput> outputs = OutputsOf(start);
  RETURN_IF_ERROR(CheckChannelFields(spec, start, outputs));
  for (const JobOutput& output : outputs) RETURN_IF_ERROR(CheckOutputName(output));
  RETURN_IF_ERROR(ResolveLiveUrl(start.input_url(), LiveEnd::kSource, services).status());
  if (!spec.backup_url().empty()) {
    RETURN_IF_ERROR(WhileDoing(
        "the backup", ResolveLiveUrl(spec.backup_url(), LiveEnd::kSource, services).status()));
  }
  RETURN_IF_ERROR(services.fleet.FindDevice(start.device()).status());
  RETURN_IF_ERROR(services.fleet.FindDevice(start.decode_device()).status());
  for (const v1::FurtherInput& input : start.inputs())
    RETURN_IF_ERROR(WhileDoing(input.name(), services.roots.OpenInput(input.path()).status()));
  ASSIGN_OR_RETURN(ChannelCommand command, CommandOf(services, spec));
  ASSIGN_OR_RETURN(const UniqueFd slate, AddSlate(services, spec, command));
  RETURN_IF_ERROR(command.RunOnce());
  return CheckChannelOutputs(services, spec, outputs);
}

bool Listens(const v1::ChannelSpec& spec) {
  return IsListenerUrl(spec.transcode().input_url()) || IsListenerUrl(spec.backup_url());
}

v1::ChannelSpec Redacted(v1::ChannelSpec spec) {
  // Its spec need not say that it is live.
  const std::string source = RedactLiveUrl(spec.transcode().input_url());
  *spec.mutable_transcode() = Redacted(spec.transcode());
  spec.mutable_transcode()->set_input_url(source);
  spec.set_backup_url(RedactLiveUrl(spec.backup_url()));
  if (!spec.webhook_url().empty()) spec.set_webhook_url(RedactWebhookUrl(spec.webhook_url()));
  return spec;
}

}  // namespace transcoded::jobs
