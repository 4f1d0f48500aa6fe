// A worker that copies its input instead of transcoding it, and misbehaves when told to.
//
// An input's first word is its script:
//   bad          is refused on inspection       crash-inspect  kills the inspecting worker
//   crash        kills any worker that runs it  crash-gpu      kills GPU workers only
//   hang         makes no progress, for ever    hold           runs until the file `release` exists
//   prores       is beyond NVDEC and NVENC      anything else  succeeds at once
//
// The folder $FAKE_MACHINE holds `gpus`, their number; `log`, a line for each event; and a file
// for each fault that is in force, named FAULT-UUID:
//   hang-start, fail-self-test, sticky, error, oom, no-session, and hang-list with no UUID

#include <fcntl.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "server/common/control/control_socket.h"
#include "server/common/control/failure.h"
#include "server/common/control/task_files.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded {
namespace {

namespace wire = transcode::worker;

std::string MachineFile(const std::string& name) {
  return absl::StrCat(getenv("FAKE_MACHINE"), "/", name);
}
bool Exists(const std::string& name) { return access(MachineFile(name).c_str(), F_OK) == 0; }
void Record(const std::string& line) {
  std::ofstream(MachineFile("log"), std::ios::app) << line + "\n";
}
void Nap() { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }

struct Activity {
  std::atomic<uint64_t> steps = 0;
  std::atomic<bool> cancelled = false;
};

std::string ReadSome(int fd, off_t offset) {
  std::string bytes(1 << 16, '\0');
  ssize_t size = pread(fd, bytes.data(), bytes.size(), offset);
  if (size < 0) size = read(fd, bytes.data(), bytes.size());
  bytes.resize(std::max<ssize_t>(size, 0));
  return bytes;
}

std::string ScriptOf(const std::string& bytes) { return bytes.substr(0, bytes.find(' ')); }
std::string NameOr(const std::string& name) { return name.empty() ? "output.mp4" : name; }

absl::Status Inspect(const wire::Inspect& inspect, int input, wire::Done& done) {
  const std::string script = ScriptOf(ReadSome(input, 0));
  if (script == "crash-inspect") {
    Record("crash");
    raise(SIGKILL);
  }
  if (script == "bad" || script.empty()) return Error(kBadInput, "not media: \xff");
  done.mutable_inspection()->mutable_media()->set_container(script);
  wire::PlanSummary& plan_summary = *done.mutable_inspection()->add_plans();
  plan_summary.add_file_names(NameOr(inspect.outputs().empty() ? "" : inspect.outputs(0).name()));
  plan_summary.set_duration_us(1'000'000);
  for (wire::VideoWork* stage : {plan_summary.mutable_decode(), plan_summary.add_encodes()}) {
    stage->set_codec(script == "prores" ? "prores" : "h264");
    stage->set_bit_depth(8);
    stage->set_chroma(420);
    stage->set_width(1920);
    stage->set_height(1080);
    stage->set_frame_rate(30);
    stage->set_preset(transcode::v1::PRESET_BALANCED);
    stage->set_nvenc_preset(5);
    stage->set_nvenc_buffers(17);
  }
  return absl::OkStatus();
}

class FakeWorker {
 public:
  [[noreturn]] void Run() {
    while (true) {
      wire::Command command;
      auto descriptors = socket_.Receive(command, absl::Milliseconds(50));
      if (!descriptors.ok() && !absl::IsDeadlineExceeded(descriptors.status())) _exit(0);
      if (command.has_list_gpus()) List(command.list_gpus());
      if (command.has_start()) Start(command.start());
      if (command.has_inspect() || command.has_run_task()) Begin(command, *std::move(descriptors));
      if (command.has_release_idle()) Record("release-idle " + uuid_);
      if (ready_) Beat(command);
    }
  }

 private:
  bool Fault(const std::string& name) const { return Exists(name + "-" + uuid_); }
  void Send(const wire::Event& event) const { socket_.Send(event).IgnoreError(); }

  void List(const wire::ListGpus& list) const {
    while (!list.use_nvml() && Exists("hang-list")) Nap();
    int count = 0;
    std::ifstream(MachineFile("gpus")) >> count;
    wire::Event event;
    event.mutable_gpus()->set_detail("no fake driver");
    for (int i = 0; i < count; ++i) {
      event.mutable_gpus()->add_gpus()->set_uuid(absl::StrCat("GPU", i));
    }
    Send(event);
    _exit(0);
  }

  void Start(const wire::Start& start) {
    uuid_ = start.gpu_uuid();
    Record(absl::StrCat("start ", uuid_, " ", start.decode_gpu_uuid()));
    while (Fault("hang-start")) Nap();
    wire::Event event;
    if (start.self_test() && Fault("fail-self-test")) {
      *event.mutable_failed() = ToFailure(Error(kDeviceLost, "the self-test failed"));
      Send(event);
      _exit(1);
    }
    transcode::v1::Capabilities& can = *event.mutable_ready()->mutable_capabilities();
    can.set_decoder_engines(1);
    can.set_encoder_engines(1);
    can.set_memory_bytes(kMemory);
    for (transcode::v1::CodecSupport* support : {can.add_decoders(), can.add_encoders()}) {
      support->set_codec("h264");
      support->set_bit_depth(8);
      support->set_chroma(420);
      support->set_max_width(4096);
      support->set_max_height(4096);
    }
    Send(event);
    ready_ = true;
  }

  void Beat(const wire::Command& command) {
    wire::Event event;
    if (command.has_release_idle()) event.set_id(command.id());
    event.mutable_heartbeat()->set_free_memory_bytes(kMemory);
    const MutexLock lock(mutex_);
    for (const auto& [id, activity] : activities_) {
      if (command.has_cancel() && command.id() == id) activity->cancelled = true;
      wire::TaskProgress& progress = *event.mutable_heartbeat()->add_tasks();
      progress.set_id(id);
      progress.set_steps(activity->steps);
    }
    Send(event);
  }

  void Begin(const wire::Command& command, std::vector<UniqueFd> descriptors) {
    const auto activity = std::make_shared<Activity>();
    const MutexLock lock(mutex_);
    activities_[command.id()] = activity;
    std::thread([this, command, activity,
                 fds = FilesOf(command, std::move(descriptors))]() mutable {
      wire::Event event;
      event.set_id(command.id());
      wire::Done& done = *event.mutable_done();
      const absl::Status status = command.has_inspect()
                                      ? Inspect(command.inspect(), fds.at(kInputFile).get(), done)
                                      : RunTask(command.run_task(), fds, *activity, done);
      if (!status.ok()) *done.mutable_failure() = ToFailure(status);
      fds.clear();
      const MutexLock ending(mutex_);
      activities_.erase(command.id());
      Send(event);
    }).detach();
  }

  absl::Status Misbehave(const std::string& script, Activity& activity) const {
    if (script == "crash" || (script == "crash-gpu" && !uuid_.empty())) {
      Record("crash");
      raise(SIGKILL);
    }
    if (Fault("sticky")) return Error(kDeviceLost, "illegal address");
    if (Fault("error")) return Error(kDeviceError, "the driver refused");
    if (Fault("oom")) return Error(kOutOfDeviceMemory, "out of memory");
    if (Fault("no-session")) return Error(kNoEncoderSession, "no session");
    while (script == "hang") Nap();  // NOLINT(bugprone-infinite-loop): that is the script.
    for (; script == "hold" && !Exists("release"); ++activity.steps) {
      if (activity.cancelled) return Error(kCancelled, "cancelled");
      Nap();
    }
    return absl::OkStatus();
  }

  absl::Status RunTask(const wire::RunTask& task, const TaskFiles& fds, Activity& activity,
                       wire::Done& done) const {
    std::string bytes = ReadSome(fds.at(kInputFile).get(), 0);
    const std::string name = NameOr(task.outputs(0).name());
    const UniqueFd file(
        openat(fds.at(OutputFolderName(0)).get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0644));
    Record(absl::StrCat("run ", uuid_, " ", ScriptOf(bytes)));
    RETURN_IF_ERROR(Misbehave(ScriptOf(bytes), activity));
    for (off_t offset = 0; !bytes.empty(); bytes = ReadSome(fds.at(kInputFile).get(), offset)) {
      if (write(file.get(), bytes.data(), bytes.size()) < 0)
        return Error(kOutputFailed, "no output");
      offset += std::ssize(bytes);
      ++activity.steps;
    }
    transcode::v1::TranscodeResult& result = *done.mutable_result()->add_results();
    result.set_decoder(task.use_nvdec() ? "nvdec" : "software");
    result.add_files()->set_file_name(name);
    return absl::OkStatus();
  }

  static constexpr int64_t kMemory = int64_t{16} << 30;

  ControlSocket socket_{UniqueFd(kWorkerControlFd)};
  std::string uuid_;
  bool ready_ = false;
  Mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Activity>> activities_ GUARDED_BY(mutex_);
};

}  // namespace
}  // namespace transcoded

int main() { transcoded::FakeWorker().Run(); }
