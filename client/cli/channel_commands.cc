#include "client/cli/channel_commands.h"

#include "base/status_macros.h"
#include "base/url.h"
#include "client/channel_client.h"
#include "client/cli/channel_text.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/submit_folder.h"

namespace transcoded::cli {
namespace {

namespace v1 = transcode::v1;

absl::StatusOr<v1::Channel> CreateChannel(const Command& command, const ChannelClient& channels,
                                          const CallOptions& options) {
  v1::CreateChannelRequest request;
  request.set_name(command.channel.name);
  v1::ChannelSpec& spec = *request.mutable_spec() = command.channel.spec;
  *spec.mutable_transcode() = command.start;
  spec.mutable_transcode()->mutable_spec()->set_live(true);
  spec.set_create_folders(true);
  std::vector<Location> outputs;
  for (const std::string& name : command.Outputs()) {
    // As a path, its stream key would be shown.
    const std::string scheme = absl::AsciiStrToLower(name.substr(0, name.find(':')));
    if (SchemeOf(name).empty() && (scheme == "rtmp" || scheme == "rtmps" || scheme == "srt"))
      return Error(kInvalidSpec, absl::StrCat("a URL to push to begins with ", scheme, "://"));
    outputs.push_back(LocateFile(name));
  }
  return channels.Create(std::move(request), Url{command.input}, outputs, options);
}

absl::Status PrintChannels(const Command& command, const std::vector<v1::Channel>& channels,
                           const std::string& text) {
  if (!command.json) return PrintOutcome(command, text);
  std::vector<const google::protobuf::Message*> items;
  items.reserve(channels.size());
  for (const v1::Channel& channel : channels) items.push_back(&channel);
  return PrintOutcome(command, ListToJson("channels", items));
}

}  // namespace

absl::Status RunChannelCommand(const Command& command, const Client& client,
                               const CallOptions& options) {
  const ChannelClient channels(client);
  const std::string& name = command.channel.name;
  const auto print = [&](const absl::StatusOr<v1::Channel>& channel,
                         std::string (*describe)(const v1::Channel&)) {
    return channel.ok() ? PrintChannels(command, {*channel}, describe(*channel)) : channel.status();
  };
  switch (command.channel.verb) {
    case ChannelArguments::Verb::kCreate:
      return print(CreateChannel(command, channels, options), DescribeChannelState);
    case ChannelArguments::Verb::kShow:
      return print(channels.Get(name, options), DescribeChannel);
    case ChannelArguments::Verb::kStop:
      return print(channels.StopAndWait(name, options), DescribeChannelState);
    case ChannelArguments::Verb::kStart:
      return print(channels.Start(name, options), DescribeChannelState);
    case ChannelArguments::Verb::kList: {
      ASSIGN_OR_RETURN(const std::vector<v1::Channel> all, channels.List(options));
      return PrintChannels(command, all, DescribeChannels(all));
    }
    case ChannelArguments::Verb::kDelete:
      RETURN_IF_ERROR(channels.Delete(name, options));
      return PrintOutcome(command, command.json ? "{}\n" : "");
  }
  return Error(kInternal, "there is no such command");
}

}  // namespace transcoded::cli
