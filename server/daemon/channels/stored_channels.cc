#include "server/daemon/channels/stored_channels.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/errors.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/channels/channel_message.h"
#include "server/daemon/channels/channel_request.h"
#include "server/daemon/channels/channel_supervisor.h"
#include "server/daemon/channels/node_identity.h"

namespace transcoded::channels {
namespace {

// Every node reads a row of each of them every second.
constexpr int kMaxStoredChannels = 4096;
constexpr int kMaxChannelsInPage = 100;
// Clients take messages of up to 4 MiB.
constexpr size_t kMaxChannelPageBytes = 3 << 20;
constexpr Seconds kStopPatience = 15;

std::optional<std::string> OwnerSeenBy(const jobs::Identity& client) {
  return client.admin ? std::nullopt : std::optional(client.name);
}

bool IsRepeat(const store::ChannelRecord& stored, const jobs::Identity& client,
              const v1::ChannelSpec& spec) {
  const absl::StatusOr<v1::ChannelSpec> earlier = SpecOf(stored);
  return stored.owner == client.name && earlier.ok() &&
         google::protobuf::util::MessageDifferencer::Equals(*earlier, spec);
}

}  // namespace

absl::StatusOr<std::unique_ptr<StoredChannels>> StoredChannels::Open(ChannelOptions options,
                                                                     const jobs::Services& services,
                                                                     store::Database& database) {
  std::unique_ptr<StoredChannels> self(new StoredChannels(std::move(options), services, database));
  ASSIGN_OR_RETURN(store::ChannelNode node,
                   IdentifyNode(self->options_.state_dir, self->store_.shared()));
  node.capacity = self->options_.answers_only ? 0 : services.limits.max_channels;
  self->supervisor_ =
      std::make_unique<ChannelSupervisor>(services, self->options_, self->store_, std::move(node));
  return self;
}

StoredChannels::StoredChannels(ChannelOptions options, const jobs::Services& services,
                               store::Database& database)
    : options_(std::move(options)), services_(services), store_(database) {}

StoredChannels::~StoredChannels() = default;

void StoredChannels::Run() { supervisor_->Start(); }

void StoredChannels::Suspend() { supervisor_->Suspend(); }

bool StoredChannels::WaitUntilSuspended(Seconds patience) {
  return supervisor_->WaitUntilSuspended(patience);
}

absl::StatusOr<v1::Channel> StoredChannels::Create(const jobs::Identity& client,
                                                   const v1::CreateChannelRequest& request) {
  // A repeat is answered even if its checks would fail now.
  absl::StatusOr<store::ChannelRecord> record = Find({.admin = true}, request.name());
  if (Is(record.status(), kChannelNotFound)) record = CheckAndStore(client, request);
  RETURN_IF_ERROR(record.status());
  if (IsRepeat(*record, client, request.spec())) return Describe(*record);
  return Error(kChannelExists, "there is already a channel '" + request.name() +
                                   "', with other settings or another owner");
}

absl::StatusOr<v1::Channel> StoredChannels::Get(const jobs::Identity& client,
                                                const std::string& name) {
  ASSIGN_OR_RETURN(const store::ChannelRecord record, Find(client, name));
  return Describe(record);
}

absl::StatusOr<v1::ListChannelsResponse> StoredChannels::List(
    const jobs::Identity& client, const v1::ListChannelsRequest& request) {
  if (request.page_size() < 0) return Error(kInvalidSpec, "the page size is negative");
  // A token is the last name of its page.
  if (!request.page_token().empty() && !IsChannelName(request.page_token())) {
    return Error(kInvalidSpec, "the page token is not one that ListChannels gave");
  }
  const int page_size = request.page_size() == 0
                            ? kMaxChannelsInPage
                            : std::min(request.page_size(), kMaxChannelsInPage);
  // One more shows whether there is another page.
  ASSIGN_OR_RETURN(const std::vector<store::ChannelRecord> records,
                   store_.List(OwnerSeenBy(client), request.page_token(), page_size + 1));
  v1::ListChannelsResponse page;
  size_t bytes = 0;
  for (int i = 0; i < std::ssize(records); ++i) {
    if (i == page_size || bytes > kMaxChannelPageBytes) {
      page.set_next_page_token(records[i - 1].name);
      break;
    }
    *page.add_channels() = Describe(records[i]);
    bytes += page.channels(i).ByteSizeLong();
  }
  return page;
}

absl::StatusOr<v1::Channel> StoredChannels::Start(const jobs::Identity& client,
                                                  const std::string& name) {
  ASSIGN_OR_RETURN(const store::ChannelRecord record, Find(client, name));
  RETURN_IF_ERROR(store_.Start(record, LimitsFor(client, record.owner, record.home)));
  supervisor_->Wake();
  return Get(client, name);
}

absl::StatusOr<v1::Channel> StoredChannels::Stop(const jobs::Identity& client,
                                                 const std::string& name,
                                                 const Interruption& interruption) {
  ASSIGN_OR_RETURN(const store::ChannelRecord record,
                   StopAndWait(client, name, kStopPatience, interruption));
  return Describe(record);
}

absl::Status StoredChannels::Delete(const jobs::Identity& client, const std::string& name,
                                    const Interruption& interruption) {
  // Its node may have died a moment ago.
  const Seconds patience = 2 * kStopPatience + (store_.shared() ? options_.lease : 0);
  ASSIGN_OR_RETURN(const store::ChannelRecord record,
                   StopAndWait(client, name, patience, interruption));
  ASSIGN_OR_RETURN(const bool deleted, store_.Delete(record));
  if (deleted) {
    const JobLogScope scope("channel-" + name, record.owner);
    Log(LogLevel::kInfo, "the channel is deleted");
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(Find(client, name).status());
  if (supervisor_->suspending()) return Error(kShuttingDown, "the daemon is stopping");
  return Error(kOutputBusy, "the channel '" + name + "' has not stopped yet; try again");
}

std::vector<v1::Channel> StoredChannels::RunningHere(const jobs::Identity& client) const {
  return supervisor_->DescribeAll(OwnerSeenBy(client));
}

int StoredChannels::CountUnplaced() const { return supervisor_->unplaced(); }

absl::StatusOr<store::ChannelRecord> StoredChannels::CheckAndStore(
    const jobs::Identity& client, const v1::CreateChannelRequest& request) {
  if (!request.spec().webhook_url().empty() && options_.webhook_secret.empty()) {
    return Error(kInvalidSpec, "with --database, webhooks need --webhook-secret-file");
  }
  absl::StatusOr<store::NewChannel> channel = ToNewChannel(services_, client.name, request);
  if (Is(channel.status(), kOutputBusy)) {
    // The same request may have been stored and started while this one was being checked.
    if (auto record = Find({.admin = true}, request.name()); record.ok()) return record;
  }
  RETURN_IF_ERROR(channel.status());
  if (!store_.shared() || IsTiedToNode(request.spec())) channel->home = supervisor_->node().id;
  absl::StatusOr<store::ChannelRecord> record =
      store_.Create(*channel, LimitsFor(client, channel->owner, channel->home));
  supervisor_->Wake();
  return record;
}

absl::StatusOr<store::ChannelRecord> StoredChannels::Find(const jobs::Identity& client,
                                                          const std::string& name) {
  if (!IsChannelName(name)) return Error(kChannelNotFound, "no channel can have that name");
  ASSIGN_OR_RETURN(store::ChannelRecord record, store_.Get(name));
  if (!client.admin && record.owner != client.name) return store::NoSuchChannel(name);
  return record;
}

absl::StatusOr<store::ChannelRecord> StoredChannels::StopAndWait(const jobs::Identity& client,
                                                                 const std::string& name,
                                                                 Seconds patience,
                                                                 const Interruption& interruption) {
  ASSIGN_OR_RETURN(const store::ChannelRecord asked, Find(client, name));
  RETURN_IF_ERROR(store_.Stop(asked));
  supervisor_->Wake();
  const Seconds deadline = SteadyNow() + patience;
  for (Seconds pause = 0.02;; pause = std::min(1.5 * pause, 0.25)) {
    ASSIGN_OR_RETURN(store::ChannelRecord record, store_.Get(name));
    if (record.id != asked.id) return store::NoSuchChannel(name);
    if (record.goal != store::ChannelGoal::kStop || SteadyNow() >= deadline ||
        supervisor_->suspending())
      return record;
    RETURN_IF_ERROR(interruption());
    std::this_thread::sleep_for(std::chrono::duration<double>(pause));
  }
}

// An admin may start another client's channel beyond that client's limit.
store::ChannelLimits StoredChannels::LimitsFor(const jobs::Identity& client,
                                               const std::string& owner,
                                               const std::string& home) const {
  return {.stored = kMaxStoredChannels,
          .of_owner = owner == client.name ? client.max_jobs : 0,
          .of_home = home == supervisor_->node().id ? services_.limits.max_channels : 0};
}

v1::Channel StoredChannels::Describe(const store::ChannelRecord& record) const {
  // A stored report of this node's own is out of date, or is that of a run that is over.
  const bool here = record.holder == supervisor_->node().id;
  return ToChannelMessage(
      record, here ? supervisor_->Describe(store::LeaseOf(record)) : ReportedRun(record));
}

}  // namespace transcoded::channels
