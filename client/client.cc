#include "client/client.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/status_macros.h"
#include "client/connection.h"
#include "client/input.h"
#include "client/output.h"
#include "client/utf8.h"
#include "client/waiter.h"
#include "transcode/v1/service.grpc.pb.h"

namespace transcoded {
namespace {

namespace fs = std::filesystem;
namespace v1 = transcode::v1;
using Stub = v1::TranscodeService::Stub;

std::string BootId() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

bool IsSameThing(const fs::path& path, const v1::PathStatus& seen) {
  struct stat own {};
  return seen.accessible() && stat(path.c_str(), &own) == 0 && own.st_ino == seen.inode() &&
         own.st_dev == seen.device_number() && (!S_ISDIR(own.st_mode) || seen.writable()) &&
         !seen.boot_id().empty() && seen.boot_id() == BootId();
}

// Those of the input files and output folders that the daemon can use by name.
absl::StatusOr<std::vector<fs::path>> SharedPaths(Stub& stub, const Connection& connection,
                                                  std::vector<fs::path> paths,
                                                  const CallOptions& options) {
  std::erase_if(paths, [](const fs::path& path) { return path.empty() || !IsUtf8(path); });
  if (paths.empty()) return paths;
  v1::StatPathsRequest request;
  for (const fs::path& path : paths) request.add_paths(path);
  v1::StatPathsResponse response;
  ClientCall call(connection, options, kQuickCallLimit);
  RETURN_IF_ERROR(call.Explain(stub.StatPaths(call.context(), request, &response)));
  std::vector<fs::path> shared;
  for (int i = 0; i < std::min(request.paths_size(), response.paths_size()); ++i) {
    if (IsSameThing(paths[i], response.paths(i))) shared.push_back(paths[i]);
  }
  return shared;
}

// Sends the whole input. A call that has ended is no failure here: its status will say why.
template <typename Request>
absl::Status Upload(Input& input, grpc::internal::WriterInterface<Request>& stream,
                    const Waiter& waiter, const std::function<void(int64_t, int64_t)>& on_upload) {
  Request request;
  for (int64_t sent = 0;;) {
    ASSIGN_OR_RETURN(*request.mutable_input(), input.Read(waiter));
    if (request.input().empty() || !stream.Write(request)) return absl::OkStatus();
    sent += static_cast<int64_t>(request.input().size());
    if (on_upload) on_upload(sent, input.size());
  }
}

// One Transcode RPC. A thread of its own uploads, so that neither direction holds up the other.
class Transfer {
 public:
  // `input` and `output` are null when their bytes do not travel.
  Transfer(Stub& stub, const Connection& connection, const CallOptions& options,
           const Waiter& waiter, Input* input, Output* output)
      : options_(options),
        waiter_(waiter),
        input_(input),
        output_(output),
        call_(connection, options),
        stream_(stub.Transcode(call_.context())) {}

  absl::StatusOr<v1::TranscodeResult> Run(const v1::TranscodeRequest& first) {
    absl::Status sent;
    std::thread uploader;
    if (input_ == nullptr) {
      stream_->WriteLast(first, {});
    } else if (stream_->Write(first)) {
      uploader = std::thread([&] { sent = Send(); });
    }
    const absl::Status received = Receive();
    if (!received.ok()) call_.Cancel();
    waiter_.Interrupt();
    if (uploader.joinable()) uploader.join();
    const absl::Status finished = call_.Explain(stream_->Finish());

    RETURN_IF_ERROR(received);
    if (!Is(sent, kCancelled)) RETURN_IF_ERROR(sent);
    RETURN_IF_ERROR(finished);
    if (!result_) return Error(kInternal, "the server sent no result");
    if (output_) RETURN_IF_ERROR(output_->Publish());
    return *std::move(result_);
  }

 private:
  absl::Status Send() {
    absl::Status status = Upload(*input_, *stream_, waiter_, [this](int64_t sent, int64_t total) {
      const std::lock_guard lock(callback_mutex_);
      if (options_.on_upload) options_.on_upload(sent, total);
    });
    // Closing our side after a failed read would pass a part of the input off as the whole.
    if (status.ok()) {
      stream_->WritesDone();
    } else if (!Is(status, kCancelled)) {
      call_.Cancel();
    }
    return status;
  }

  absl::Status Receive() {
    for (v1::TranscodeResponse response; stream_->Read(&response);) {
      if (response.has_progress()) {
        if (output_) RETURN_IF_ERROR(output_->CheckWritable());
        const std::lock_guard lock(callback_mutex_);
        if (options_.on_progress) options_.on_progress(response.progress());
      } else if (response.has_output()) {
        if (!output_) return Error(kInternal, "the server sent output that was not asked for");
        const v1::OutputChunk& chunk = response.output();
        RETURN_IF_ERROR(output_->Write(chunk.file_name(), chunk.data(), waiter_));
      } else if (response.has_result()) {
        result_ = std::move(*response.mutable_result());
      }
    }
    return absl::OkStatus();
  }

  const CallOptions& options_;
  const Waiter& waiter_;
  Input* input_;
  Output* output_;
  ClientCall call_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::TranscodeRequest, v1::TranscodeResponse>> stream_;
  std::mutex callback_mutex_;
  std::optional<v1::TranscodeResult> result_;
};

}  // namespace

Client::Client(const std::string& address) : connection_(*Connection::Open(address, {})) {}

absl::StatusOr<Client> Client::Create(const std::string& address, const Credentials& credentials) {
  ASSIGN_OR_RETURN(auto connection, Connection::Open(address, credentials));
  return Client(std::move(connection));
}

absl::StatusOr<v1::TranscodeResult> Client::Transcode(v1::TranscodeStart start,
                                                      const Location& input, const Location& output,
                                                      const CallOptions& options) const {
  ASSIGN_OR_RETURN(Input source, Input::Open(input));
  const auto is_input = [&](const Location& location) { return source.IsAt(location); };
  if (is_input(output)) return Error(kInvalidSpec, "the output is the same file as the input");
  ASSIGN_OR_RETURN(const std::unique_ptr<Output> sink, Output::Open(output, is_input));

  Stub stub(connection_->channel);
  const fs::path folder = start.spec().live() ? fs::path() : sink->path().parent_path();
  ASSIGN_OR_RETURN(const auto shared,
                   SharedPaths(stub, *connection_, {source.path(), folder}, options));
  const bool input_by_name = std::count(shared.begin(), shared.end(), source.path()) > 0;
  const bool output_by_name = std::count(shared.begin(), shared.end(), folder) > 0;
  start.set_input_path(input_by_name ? source.path().string() : "");
  start.clear_output();
  if (output_by_name) {
    start.set_output_path(sink->path());
  } else if (!sink->name().empty()) {
    start.set_output_name(sink->name());
  }
  const bool downloads = !output_by_name && !start.validate_only();
  if (downloads) RETURN_IF_ERROR(sink->CheckWritable());

  ASSIGN_OR_RETURN(const Waiter waiter, Waiter::Create(options.deadline));
  const std::stop_callback on_stop(options.stop, [&] { waiter.Interrupt(); });
  v1::TranscodeRequest first;
  *first.mutable_start() = std::move(start);
  return Transfer(stub, *connection_, options, waiter, input_by_name ? nullptr : &source,
                  downloads ? sink.get() : nullptr)
      .Run(first);
}

absl::StatusOr<v1::MediaInfo> Client::Probe(const Location& input,
                                            const CallOptions& options) const {
  ASSIGN_OR_RETURN(Input source, Input::Open(input));
  Stub stub(connection_->channel);
  ASSIGN_OR_RETURN(const auto shared, SharedPaths(stub, *connection_, {source.path()}, options));
  ASSIGN_OR_RETURN(const Waiter waiter, Waiter::Create(options.deadline));
  const std::stop_callback on_stop(options.stop, [&] { waiter.Interrupt(); });

  ClientCall call(*connection_, options);
  v1::ProbeResponse response;
  const auto stream = stub.Probe(call.context(), &response);
  absl::Status sent;
  if (shared.empty()) {
    sent = Upload(source, *stream, waiter, options.on_upload);
  } else {
    v1::ProbeRequest request;
    request.set_input_path(source.path());
    stream->Write(request);  // If it fails, Finish says why.
  }
  if (sent.ok()) {
    stream->WritesDone();
  } else {
    call.Cancel();
  }
  const absl::Status finished = call.Explain(stream->Finish());
  RETURN_IF_ERROR(sent);
  RETURN_IF_ERROR(finished);
  return std::move(*response.mutable_media());
}

absl::StatusOr<v1::ListDevicesResponse> Client::ListDevices(const CallOptions& options) const {
  ClientCall call(*connection_, options, kQuickCallLimit);
  v1::ListDevicesResponse response;
  RETURN_IF_ERROR(
      call.Explain(Stub(connection_->channel).ListDevices(call.context(), {}, &response)));
  return response;
}

absl::StatusOr<v1::Device> Client::DrainDevice(const v1::DrainDeviceRequest& request,
                                               const CallOptions& options) const {
  ClientCall call(*connection_, options, kQuickCallLimit);
  v1::DrainDeviceResponse response;
  RETURN_IF_ERROR(
      call.Explain(Stub(connection_->channel).DrainDevice(call.context(), request, &response)));
  return std::move(*response.mutable_device());
}

absl::StatusOr<v1::CheckDevicesResponse> Client::CheckDevices(const CallOptions& options) const {
  ClientCall call(*connection_, options);
  v1::CheckDevicesResponse response;
  RETURN_IF_ERROR(
      call.Explain(Stub(connection_->channel).CheckDevices(call.context(), {}, &response)));
  return response;
}

}  // namespace transcoded
