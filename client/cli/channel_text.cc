#include "client/cli/channel_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/text.h"

namespace transcoded::cli {
namespace {

namespace v1 = transcode::v1;
using ChannelRows = std::vector<std::vector<std::string>>;

// Empty for zero.
std::string BitrateText(int64_t rate) {
  if (rate <= 0) return "";
  return rate < 1'000'000 ? absl::StrFormat("%.0f kbit/s", static_cast<double>(rate) / 1e3)
                          : absl::StrFormat("%.1f Mbit/s", static_cast<double>(rate) / 1e6);
}

// Empty for zero.
std::string CountText(int64_t count, const char* noun) {
  return count == 0 ? "" : absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string JoinFacts(std::vector<std::string> facts) {
  std::erase(facts, "");
  return absl::StrJoin(facts, ", ");
}

std::string ChannelStateText(const v1::Channel& channel) {
  return absl::StrCat(v1::Channel::State_Name(channel.state()),
                      channel.status().slate() ? " (slate)" : "");
}

std::vector<std::string> OutputNames(const v1::Channel& channel) {
  const v1::TranscodeStart& start = channel.spec().transcode();
  std::vector<std::string> names{start.output_url() + start.output_path()};
  for (const v1::FurtherOutput& also : start.also())
    names.push_back(also.output_url() + also.output_path());
  return names;
}

// The spec has the names, since a channel that does not run has no status.
void AddSourceRows(const v1::Channel& channel, ChannelRows& rows) {
  const std::string urls[] = {channel.spec().transcode().input_url(), channel.spec().backup_url()};
  for (int i = 0; i < std::ssize(urls); ++i) {
    rows.push_back({i == 0 ? "source" : "backup", urls[i]});
    if (i >= channel.status().sources_size()) continue;
    const v1::ChannelSource& source = channel.status().sources(i);
    rows.push_back({"  state", JoinFacts({v1::ChannelSource::State_Name(source.state()),
                                          BitrateText(source.bitrate()),
                                          CountText(source.connections(), "connection")})});
    rows.push_back({"  format", source.format()});
    rows.push_back({"  error", source.error()});
  }
}

void AddOutputRows(const v1::Channel& channel, ChannelRows& rows) {
  const std::vector<std::string> names = OutputNames(channel);
  for (int i = 0; i < std::ssize(names); ++i) {
    rows.push_back({"output", names[i]});
    if (i >= channel.status().outputs_size()) continue;
    const v1::ChannelOutput& output = channel.status().outputs(i);
    rows.push_back({"  state", JoinFacts({v1::ChannelOutput::State_Name(output.state()),
                                          BitrateText(output.bitrate()),
                                          output.bytes() > 0 ? SizeText(output.bytes()) : "",
                                          CountText(output.failures(), "failure")})});
    rows.push_back({"  error", output.error()});
    rows.push_back({"  file", output.file_name()});
    rows.push_back({"  play", output.play_url()});
  }
}

}  // namespace

std::string DescribeChannels(const std::vector<v1::Channel>& channels) {
  ChannelRows rows{{"NAME", "STATE", "SOURCE", "BITRATE", "DROPPED", "OUTPUTS"}};
  for (const v1::Channel& channel : channels) {
    const v1::ChannelStatus& status = channel.status();
    const auto on_air =
        std::ranges::find(status.sources(), v1::ChannelSource::ON_AIR, &v1::ChannelSource::state);
    const auto failing = std::ranges::count(status.outputs(), v1::ChannelOutput::RETRYING,
                                            &v1::ChannelOutput::state);
    rows.push_back({channel.name(), ChannelStateText(channel),
                    channel.state() == v1::Channel::BACKUP ? channel.spec().backup_url()
                                                           : channel.spec().transcode().input_url(),
                    on_air == status.sources().end() ? "" : BitrateText(on_air->bitrate()),
                    channel.has_status() ? absl::StrCat(status.dropped_frames()) : "",
                    absl::StrCat(OutputNames(channel).size(),
                                 failing > 0 ? absl::StrCat(" (", failing, " failing)") : "")});
    std::ranges::replace(rows.back(), std::string(), std::string("-"));
  }
  return Table(rows);
}

std::string DescribeChannel(const v1::Channel& channel) {
  const v1::ChannelStatus& status = channel.status();
  ChannelRows rows{{"name", channel.name()},
                   {"state", ChannelStateText(channel)},
                   {"since", TimeText(channel.state_time())},
                   {"error", channel.error().message()},
                   {"restarts", channel.restarts() > 0 ? absl::StrCat(channel.restarts()) : ""},
                   {"owner", channel.owner()},
                   {"node", channel.node()},
                   {"created", TimeText(channel.create_time())}};
  if (channel.has_status()) {
    rows.push_back(
        {"frames", absl::StrCat(status.frames(), " in ", ClockText(Seconds(status.position())),
                                ", ", status.dropped_frames(), " dropped")});
    rows.push_back({"devices", absl::StrJoin(status.devices(), ", ")});
    rows.push_back({"encodes", status.encodes() > 0 ? absl::StrCat(status.encodes()) : ""});
  }
  AddSourceRows(channel, rows);
  rows.push_back({"slate", channel.spec().no_slate() ? "none" : channel.spec().slate_path()});
  AddOutputRows(channel, rows);
  rows.push_back({"webhook", channel.spec().webhook_url()});
  for (const std::string& note : status.notes()) rows.push_back({"note", note});
  std::erase_if(rows, [](const auto& row) { return row[0] != "name" && row[1].empty(); });
  return Table(rows);
}

std::string DescribeChannelState(const v1::Channel& channel) {
  const std::string& error = channel.error().message();
  return Printable(absl::StrCat(channel.name(), " is ", ChannelStateText(channel),
                                error.empty() ? "" : "; its latest failure: ", error)) +
         "\n";
}

}  // namespace transcoded::cli
