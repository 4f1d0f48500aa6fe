#include "server/channel/channel_ends.h"

#include <fcntl.h>

#include "base/status_macros.h"
#include "codec/channel/push_destination.h"
#include "codec/channel/transport.h"
#include "codec/package/live_packager.h"
#include "codec/plan/container.h"
#include "server/channel/endpoint_proto.h"
#include "server/channel/live_source.h"
#include "server/channel/returned_output.h"
#include "server/common/codec_proto/from_proto.h"

namespace transcoded::channel {

namespace wire = transcode::worker;

absl::StatusOr<std::unique_ptr<ChannelEnds>> ChannelEnds::Open(
    const wire::OpenChannel& open, std::vector<UniqueFd> descriptors,
    const control::ControlSocket& socket) {
  if (open.outputs().empty() || (!open.stored() && open.outputs_size() > 1))
    return Error(kInternal, "the channel was sent a malformed command");
  std::unique_ptr<ChannelEnds> ends(new ChannelEnds(std::move(descriptors)));
  LiveChannel::Options& options = ends->options_;
  options.limits = codec_proto::LimitsOf(open.limits());
  for (const wire::OpenChannel::Output& output : open.outputs()) {
    ASSIGN_OR_RETURN(options.requests.emplace_back(),
                     plan::ParseSpec(output.request().spec(), output.request().name()));
  }
  RETURN_IF_ERROR(open.stored() ? ends->OpenStoredOutputs(open)
                                : ends->OpenOnlyOutput(open.outputs(0), socket));
  RETURN_IF_ERROR(ends->OpenSources(open));
  return ends;
}

int ChannelEnds::DescriptorAt(uint32_t position) const {
  return position < descriptors_.size() ? descriptors_[position].get() : -1;
}

absl::Status ChannelEnds::OpenStoredOutputs(const wire::OpenChannel& open) {
  for (int number = 0; number < open.outputs_size(); ++number) {
    const wire::OpenChannel::Output& output = open.outputs(number);
    std::optional<Endpoint> push;
    if (output.has_push()) push = EndpointOf(output.push(), descriptors_);
    ASSIGN_OR_RETURN(stored_.emplace_back(), StoredOutput::Create(options_.requests[number], push));
    if (output.has_folder())
      stored_.back()->AttachFolder(
          UniqueFd(fcntl(DescriptorAt(output.folder()), F_DUPFD_CLOEXEC, 0)));
  }
  options_.make_writer = [this](const ChannelPlan& plan, size_t output, const WallClock& clock) {
    return stored_[output]->MakeWriter(plan, output, clock);
  };
  options_.switching = {
      .follows_wall_clock = true, .slate = open.slate(), .has_backup = open.sources_size() > 1};
  if (open.has_slate_image()) {
    ASSIGN_OR_RETURN(
        const std::unique_ptr<media::ByteSource> file,
        media::SourceOfDescriptor(DescriptorAt(open.slate_image()), trackers_.emplace_back()));
    absl::StatusOr<graphics::Image> image = graphics::ReadImage(*file);
    RETURN_IF_ERROR(WhileDoing("the slate", image.status()));
    options_.switching.slate_image = *std::move(image);
  }
  return plan::CheckChannel(options_.requests, options_.limits);
}

absl::Status ChannelEnds::OpenOnlyOutput(const wire::OpenChannel::Output& output,
                                         const control::ControlSocket& socket) {
  ASSIGN_OR_RETURN(const plan::Container container,
                   plan::ChooseContainer(options_.requests.front()));
  media::ProgressTracker& tracker = trackers_.emplace_back();
  if (output.has_push()) {
    destination_ =
        MakePushDestination(EndpointOf(output.push(), descriptors_), kFirstContactTime, tracker);
    options_.wants_real_time = true;
  } else if (!output.has_folder()) {
    destination_ = MakeReturnedOutput(socket);
  } else if (plan::IsPackage(container)) {
    folder_ = DescriptorAt(output.folder());
    ASSIGN_OR_RETURN(destination_, media::DestinationOfDescriptor(folder_, tracker));
    earlier_files_ = media::FolderOfDescriptor(folder_, tracker);
  } else {
    return Error(kInvalidSpec,
                 "a live transcode takes an output path only for HLS or DASH; a single stream is "
                 "sent back");
  }
  options_.make_writer = [this](const ChannelPlan& channel_plan, size_t /*output*/,
                                const WallClock& /*clock*/) {
    const plan::Plan& plan = channel_plan.layout().outputs.front().plan;
    return earlier_files_ && plan.package
               ? package::MakeLivePackager(plan, *plan.package, *destination_, *earlier_files_)
               : pipeline::MakeFileWriter(plan, *destination_, channel_plan.source());
  };
  return absl::OkStatus();
}

absl::Status ChannelEnds::OpenSources(const wire::OpenChannel& open) {
  if (open.has_input()) {
    media::ProgressTracker& tracker = trackers_.emplace_back();
    ASSIGN_OR_RETURN(sources_.emplace_back(),
                     MakeDescriptorSource(DescriptorAt(open.input()), tracker));
    options_.feeds.push_back({*sources_.back(), tracker});
  }
  std::optional<Micros> timeout;
  if (!open.stored()) timeout = Micros(open.reconnect_timeout_us());
  for (const wire::LiveEndpoint& source : open.sources()) {
    media::ProgressTracker& tracker = trackers_.emplace_back();
    ASSIGN_OR_RETURN(sources_.emplace_back(),
                     MakeLiveSource(source, descriptors_, timeout, options_.limits, tracker));
    options_.feeds.push_back({*sources_.back(), tracker});
  }
  return absl::OkStatus();
}

absl::Status ChannelEnds::Conclude() const {
  if (folder_ >= 0) return ClosePlaylistsIn(folder_, options_.requests.front().output_name);
  absl::Status status;
  for (const std::unique_ptr<StoredOutput>& output : stored_) status.Update(output->Conclude());
  return status;
}

}  // namespace transcoded::channel
