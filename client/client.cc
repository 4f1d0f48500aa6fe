#include "client/client.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <thread>
#include <vector>

#include "base/file_dates.h"
#include "base/mutex.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "base/thread.h"
#include "client/boot_id.h"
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

bool IsSameThing(const fs::path& path, const v1::PathStatus& seen) {
  struct stat own{};
  return seen.accessible() && stat(path.c_str(), &own) == 0 && own.st_ino == seen.inode() &&
         own.st_dev == seen.device_number() && (!S_ISDIR(own.st_mode) || seen.writable()) &&
         !seen.boot_id().empty() && seen.boot_id() == BootId();
}

// Those of the input files and output folders that the daemon can use by name.
absl::StatusOr<std::set<fs::path>> SharedPaths(Stub& stub, const Connection& connection,
                                               std::set<fs::path> paths,
                                               const CallOptions& options) {
  constexpr int kMostPathsInACall = 16;
  std::erase_if(paths, [](const fs::path& path) { return path.empty() || !IsUtf8(path); });
  std::set<fs::path> shared;
  while (!paths.empty()) {
    v1::StatPathsRequest request;
    while (!paths.empty() && request.paths_size() < kMostPathsInACall) {
      request.add_paths(paths.extract(paths.begin()).value());
    }
    v1::StatPathsResponse response;
    ClientCall call(connection, options, kQuickCallLimit);
    RETURN_IF_ERROR(call.Explain(stub.StatPaths(call.context(), request, &response)));
    for (int i = 0; i < std::min(request.paths_size(), response.paths_size()); ++i) {
      if (IsSameThing(request.paths(i), response.paths(i))) shared.insert(request.paths(i));
    }
  }
  return shared;
}

// The ends of a transcode that are on this machine. Each is null for a URL.
struct Ends {
  // These two are empty when the daemon could not use them by name.
  fs::path InputPath() const { return source ? source->path() : fs::path(); }
  fs::path FolderOf(const Output& sink) const {
    return !live || NamesPackage(sink.name()) ? sink.path().parent_path() : fs::path();
  }

  bool live = false;
  std::unique_ptr<Input> source;
  // One for each of the request's `inputs`.
  std::vector<std::unique_ptr<Input>> further;
  std::vector<std::unique_ptr<Output>> sinks;
};

absl::Status CheckSendable(const Url& url) {
  if (!url.text.empty() && IsUtf8(url.text)) return absl::OkStatus();
  return Error(kInvalidSpec, "the URL is empty, or is not UTF-8");
}

absl::StatusOr<std::unique_ptr<Input>> OpenSource(const Location& input) {
  if (const Url* url = std::get_if<Url>(&input)) {
    RETURN_IF_ERROR(CheckSendable(*url));
    return nullptr;
  }
  ASSIGN_OR_RETURN(Input source, Input::Open(input));
  return std::make_unique<Input>(std::move(source));
}

absl::Status CheckDistinct(std::vector<fs::path> targets) {
  std::ranges::sort(targets);
  const auto twice = std::ranges::adjacent_find(targets);
  if (twice == targets.end()) return absl::OkStatus();
  return Error(kInvalidSpec, "two outputs would both write " + twice->native());
}

absl::StatusOr<Ends> OpenEnds(const Location& input, const std::vector<Location>& outputs,
                              const v1::TranscodeStart& start) {
  const bool live = start.spec().live();
  Ends ends{.live = live};
  ASSIGN_OR_RETURN(ends.source, OpenSource(input));
  std::vector<const Input*> sources{ends.source.get()};
  for (const v1::FurtherInput& named : start.inputs()) {
    ASSIGN_OR_RETURN(
        ends.further.emplace_back(),
        OpenSource(named.has_url() ? Location(Url{named.url()}) : fs::path(named.path())));
    if (named.has_path() && ends.further.back()->path().empty())
      return Error(kInvalidSpec,
                   named.path() + " must be a regular file, since it is not the main input");
    sources.push_back(ends.further.back().get());
  }
  const auto is_input = [sources](const Location& location) {
    return std::ranges::any_of(
        sources, [&](const Input* source) { return source != nullptr && source->IsAt(location); });
  };
  std::vector<fs::path> targets;
  for (const Location& output : outputs) {
    std::unique_ptr<Output>& sink = ends.sinks.emplace_back();
    if (const Url* url = std::get_if<Url>(&output)) {
      RETURN_IF_ERROR(CheckSendable(*url));
      continue;
    }
    if (is_input(output)) return Error(kInvalidSpec, "the output is the same file as the input");
    ASSIGN_OR_RETURN(sink, Output::Open(output, is_input, live));
    if (!sink->path().empty()) targets.push_back(sink->path());
  }
  RETURN_IF_ERROR(CheckDistinct(std::move(targets)));
  return ends;
}

// `message` is a TranscodeStart or a FurtherOutput, and `sink` is null for a URL.
template <class Message>
void NameOutput(const Location& output, const Output* sink, bool by_name, Message& message) {
  message.clear_output();
  if (sink == nullptr) {
    message.set_output_url(std::get<Url>(output).text);
  } else if (by_name) {
    message.set_output_path(sink->path());
  } else if (!sink->name().empty()) {
    message.set_output_name(sink->name());
  }
}

// Returns those whose bytes must travel.
std::vector<Input*> NameFurtherInputs(const Ends& ends, const std::set<fs::path>& shared,
                                      v1::TranscodeStart& start) {
  std::vector<Input*> uploads;
  for (int i = 0; i < start.inputs_size(); ++i) {
    Input* const input = ends.further[i].get();
    if (input == nullptr) continue;
    if (shared.contains(input->path())) {
      start.mutable_inputs(i)->set_path(input->path());
    } else {
      start.mutable_inputs(i)->set_upload_size(input->size());
      uploads.push_back(input);
    }
  }
  return uploads;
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

bool KeepsMetadata(const v1::TranscodeStart& start, int output) {
  return (output == 0 ? start.spec() : start.also(output - 1).spec()).keep_metadata();
}

void KeepDates(const Input& source, const std::vector<fs::path>& files,
               v1::TranscodeResult& result) {
  if (source.status() == nullptr || files.empty())
    return WarnOfLostDates("the input and the output are not both files", result);
  const timespec dates[] = {source.status()->st_atim, source.status()->st_mtim};
  for (const fs::path& file : files) {
    if (utimensat(AT_FDCWD, file.c_str(), dates, 0) != 0)
      WarnOfLostDates("the file system refuses them", result);
  }
}

// One Transcode RPC. A thread of its own uploads, so that neither direction holds up the other.
class Transfer {
 public:
  // `input` and each of `outputs` are null when their bytes do not travel.
  Transfer(Stub& stub, const Connection& connection, const CallOptions& options,
           const Waiter& waiter, Input* input, std::vector<Input*> further_inputs,
           std::vector<Output*> outputs)
      : options_(options),
        waiter_(waiter),
        input_(input),
        further_inputs_(std::move(further_inputs)),
        outputs_(std::move(outputs)),
        call_(connection, options),
        stream_(stub.Transcode(call_.context())) {}

  // `source` is the main input, whether it travels or not; null for a URL.
  absl::StatusOr<v1::TranscodeResult> Run(const v1::TranscodeRequest& first, const Input* source) {
    absl::Status sent;
    std::jthread uploader;
    std::optional<std::stop_callback<std::function<void()>>> on_finish;
    const auto begin = [&] {
      if (!stream_->Write(first)) return false;
      sent = SendFurtherInputs();
      if (!sent.ok()) call_.Cancel();
      return sent.ok();
    };
    if (first.start().spec().live() && !first.start().input_url().empty()) {
      if (begin()) on_finish.emplace(options_.finish, [this] { SendFinish(); });
    } else if (input_ == nullptr && further_inputs_.empty()) {
      stream_->WriteLast(first, {});
    } else if (input_ == nullptr) {
      if (begin()) stream_->WritesDone();
    } else if (begin()) {
      auto started = StartThread([&] { sent = Send(first.start().spec().live()); });
      if (started.ok()) {
        uploader = *std::move(started);
      } else {
        sent = started.status();
        call_.Cancel();
      }
    }
    const absl::Status received = Receive();
    if (!received.ok()) call_.Cancel();
    waiter_.Interrupt();
    on_finish.reset();
    if (uploader.joinable()) uploader.join();
    const absl::Status finished = call_.Explain(stream_->Finish());

    absl::Status status = received;
    if (!Is(sent, kCancelled)) status.Update(sent);
    status.Update(finished);
    if (!status.ok()) return outputs_.front() ? outputs_.front()->Abandon(status) : status;
    if (!result_) return Error(kInternal, "the server sent no result");
    if (!result_->skipped().empty()) return *std::move(result_);
    const bool downloads = std::ranges::count(outputs_, nullptr) < std::ssize(outputs_);
    // The job may have run long after the upload.
    if (input_ && !first.start().spec().live() && downloads)
      RETURN_IF_ERROR(input_->CheckUnchanged());
    RETURN_IF_ERROR(Publish(first.start(), source, *result_));
    return *std::move(result_);
  }

 private:
  absl::Status Publish(const v1::TranscodeStart& start, const Input* source,
                       v1::TranscodeResult& result) {
    std::vector<std::vector<fs::path>> by_output(outputs_.size());
    std::vector<fs::path> targets;
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      if (outputs_[i]) RETURN_IF_ERROR(outputs_[i]->Stage(by_output[i]));
      targets.insert(targets.end(), by_output[i].begin(), by_output[i].end());
    }
    RETURN_IF_ERROR(CheckDistinct(std::move(targets)));
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      if (!outputs_[i]) continue;
      RETURN_IF_ERROR(outputs_[i]->Publish());
      if (source != nullptr && KeepsMetadata(start, i)) KeepDates(*source, by_output[i], result);
    }
    return absl::OkStatus();
  }

  // The server sends nothing until it has these, so this thread can send them.
  absl::Status SendFurtherInputs() {
    for (Input* input : further_inputs_) {
      RETURN_IF_ERROR(Upload(*input, *stream_, waiter_, options_.on_upload));
      RETURN_IF_ERROR(input->CheckUnchanged());
    }
    return absl::OkStatus();
  }

  absl::Status Send(bool live) {
    absl::Status status = Upload(*input_, *stream_, waiter_, [this](int64_t sent, int64_t total) {
      const MutexLock lock(callback_mutex_);
      if (options_.on_upload) options_.on_upload(sent, total);
    });
    // A live input may well be growing.
    if (status.ok() && !live) status = input_->CheckUnchanged();
    // Closing our side after a failed read would pass a part of the input off as the whole.
    if (status.ok()) {
      stream_->WritesDone();
    } else if (!Is(status, kCancelled)) {
      call_.Cancel();
    }
    return status;
  }

  void SendFinish() {
    v1::TranscodeRequest request;
    request.set_finish(true);
    stream_->WriteLast(request, {});
  }

  absl::Status Store(const v1::OutputChunk& chunk) {
    const bool known = chunk.output() >= 0 && chunk.output() < std::ssize(outputs_);
    Output* const output = known ? outputs_[chunk.output()] : nullptr;
    if (!output) return Error(kInternal, "the server sent output that was not asked for");
    if (chunk.removed()) return output->Remove(chunk.file_name());
    RETURN_IF_ERROR(output->Write(chunk.file_name(), chunk.data(), waiter_));
    return chunk.complete() ? output->Complete(chunk.file_name()) : absl::OkStatus();
  }

  absl::Status Receive() {
    for (v1::TranscodeResponse response; stream_->Read(&response);) {
      if (response.has_progress()) {
        for (Output* output : outputs_) {
          if (output) RETURN_IF_ERROR(output->CheckWritable());
        }
        const MutexLock lock(callback_mutex_);
        if (options_.on_progress) options_.on_progress(response.progress());
      } else if (response.has_output()) {
        RETURN_IF_ERROR(Store(response.output()));
      } else if (response.has_result()) {
        result_ = std::move(*response.mutable_result());
      }
    }
    return absl::OkStatus();
  }

  const CallOptions& options_;
  const Waiter& waiter_;
  Input* input_;
  std::vector<Input*> further_inputs_;
  std::vector<Output*> outputs_;
  ClientCall call_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::TranscodeRequest, v1::TranscodeResponse>> stream_;
  // Keeps the two callbacks from running at once.
  Mutex callback_mutex_;
  std::optional<v1::TranscodeResult> result_;
};

absl::StatusOr<v1::CheckDevicesResponse> Check(const Connection& connection, bool benchmark,
                                               const CallOptions& options) {
  ClientCall call(connection, options);
  v1::CheckDevicesRequest request;
  request.set_benchmark(benchmark);
  v1::CheckDevicesResponse response;
  RETURN_IF_ERROR(
      call.Explain(Stub(connection.channel).CheckDevices(call.context(), request, &response)));
  return response;
}

}  // namespace

Client::Client(const std::string& address) : connection_(*Connection::Open(address, {})) {}

absl::StatusOr<Client> Client::Create(const std::string& address, const Credentials& credentials) {
  ASSIGN_OR_RETURN(auto connection, Connection::Open(address, credentials));
  return Client(std::move(connection));
}

absl::StatusOr<v1::TranscodeResult> Client::Transcode(v1::TranscodeStart start,
                                                      const Location& input, const Location& output,
                                                      const CallOptions& options) const {
  return TranscodeMany(std::move(start), input, {output}, options);
}

absl::StatusOr<v1::TranscodeResult> Client::TranscodeMany(v1::TranscodeStart start,
                                                          const Location& input,
                                                          const std::vector<Location>& outputs,
                                                          const CallOptions& options) const {
  Stub stub(connection_->channel);
  ASSIGN_OR_RETURN(Ends ends, OpenEnds(input, outputs, start));
  RETURN_IF_ERROR(CheckFurtherOutputs(*connection_, start, outputs.size(), options));
  std::set<fs::path> folders;
  for (const auto& sink : ends.sinks) {
    if (sink) folders.insert(ends.FolderOf(*sink));
  }
  std::set<fs::path> paths = folders;
  paths.insert(ends.InputPath());
  for (const auto& further : ends.further) {
    if (further) paths.insert(further->path());
  }
  ASSIGN_OR_RETURN(const auto shared, SharedPaths(stub, *connection_, std::move(paths), options));
  const bool input_by_name = shared.contains(ends.InputPath());
  const bool dates_are_here =
      ends.source && !input_by_name &&
      std::ranges::any_of(std::views::iota(0, start.also_size() + 1),
                          [&](int output) { return KeepsMetadata(start, output); });
  // One side publishes all the files, so that they appear together. The daemon cannot spare an
  // input whose name it is not told, or know its dates.
  const bool outputs_by_name = !dates_are_here && std::ranges::includes(shared, folders) &&
                               std::ranges::none_of(folders, [&](const fs::path& folder) {
                                 return ends.source && ends.source->IsUnnamedIn(folder);
                               });
  start.set_input_path(input_by_name ? ends.InputPath().string() : "");
  start.set_input_url(ends.source ? "" : std::get<Url>(input).text);
  std::vector<Input*> uploads = NameFurtherInputs(ends, shared, start);
  std::vector<Output*> downloads;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    Output* const sink = ends.sinks[i].get();
    if (i == 0) NameOutput(outputs[i], sink, outputs_by_name, start);
    if (i > 0) NameOutput(outputs[i], sink, outputs_by_name, *start.mutable_also(i - 1));
    const bool travels = sink != nullptr && !outputs_by_name;
    downloads.push_back(travels && !start.validate_only() ? sink : nullptr);
    if (!travels) continue;
    if (!start.validate_only()) RETURN_IF_ERROR(sink->Claim());
    // Opening a FIFO, as a dry run must not, would end its reader.
    if (!start.validate_only() || !sink->path().empty()) RETURN_IF_ERROR(sink->CheckWritable());
  }

  ASSIGN_OR_RETURN(const Waiter waiter, Waiter::Create(options.deadline));
  const std::stop_callback on_stop(options.stop, [&] { waiter.Interrupt(); });
  v1::TranscodeRequest first;
  *first.mutable_start() = std::move(start);
  return Transfer(stub, *connection_, options, waiter, input_by_name ? nullptr : ends.source.get(),
                  std::move(uploads), std::move(downloads))
      .Run(first, ends.source.get());
}

absl::StatusOr<v1::MediaInfo> Client::Probe(const Location& input,
                                            const CallOptions& options) const {
  Ends ends;
  ASSIGN_OR_RETURN(ends.source, OpenSource(input));
  Stub stub(connection_->channel);
  ASSIGN_OR_RETURN(const auto shared, SharedPaths(stub, *connection_, {ends.InputPath()}, options));
  ASSIGN_OR_RETURN(const Waiter waiter, Waiter::Create(options.deadline));
  const std::stop_callback on_stop(options.stop, [&] { waiter.Interrupt(); });

  ClientCall call(*connection_, options);
  v1::ProbeResponse response;
  const auto stream = stub.Probe(call.context(), &response);
  absl::Status sent;
  if (ends.source && shared.empty()) {
    sent = Upload(*ends.source, *stream, waiter, options.on_upload);
  } else {
    v1::ProbeRequest request;
    if (ends.source) {
      request.set_input_path(ends.InputPath());
    } else {
      request.set_input_url(std::get<Url>(input).text);
    }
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
  return Check(*connection_, /*benchmark=*/false, options);
}

absl::StatusOr<v1::CheckDevicesResponse> Client::BenchmarkDevices(
    const CallOptions& options) const {
  return Check(*connection_, /*benchmark=*/true, options);
}

}  // namespace transcoded
