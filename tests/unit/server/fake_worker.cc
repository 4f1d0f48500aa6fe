// A worker that copies its input instead of transcoding it, and misbehaves when told to.
//
// An input's first word is its script:
//   bad          is refused on inspection       crash-inspect  kills the inspecting worker
//   crash        kills any worker that runs it  crash-gpu      kills GPU workers only
//   hang         makes no progress, for ever    hold           runs until the file `release` exists
//   prores       is beyond NVDEC and NVENC      anything else  succeeds at once
//   long         can be split                   long-ts        too, but only after an analysis
//   broken-ts    turns out not to be splittable gap            loses a still of its second part
//
// An output's name picks its kind: a pattern is stills, .jpg one still, .m4a audio, .gif video that
// cannot be split, and .m3u8 a package. The task that makes one named fail.* fails.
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
#include "base/name_pattern.h"
#include "base/package_name.h"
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
  const ssize_t size = pread(fd, bytes.data(), bytes.size(), offset);
  bytes.resize(std::max<ssize_t>(size, 0));
  return bytes;
}

std::string ScriptOf(const std::string& bytes) { return bytes.substr(0, bytes.find(' ')); }
std::string NameOr(const std::string& name) { return name.empty() ? "output.mp4" : name; }

using Outputs = google::protobuf::RepeatedPtrField<wire::OutputRequest>;

constexpr int64_t kLongMicros = 600'000'000;
constexpr int64_t kMicrosPerFrame = 10'000'000;

wire::PlanSummary PlanOf(const std::string& script, const wire::OutputRequest& output,
                         bool analysed) {
  const std::string name = NameOr(output.name());
  const bool transport_stream = script.ends_with("-ts");
  const bool is_long = transport_stream || script == "long" || script == "gap";
  wire::PlanSummary plan;
  plan.add_file_names(name);
  plan.set_duration_us(!is_long                        ? 1'000'000
                       : transport_stream && !analysed ? kLongMicros / 2
                                                       : kLongMicros);
  if (name.ends_with(".m4a")) return plan;
  plan.set_numbered_stills(NamePattern::Parse(name).has_value());
  plan.set_single_still(name.ends_with(".jpg") && !plan.numbered_stills());
  plan.set_packaged(name.ends_with(".m3u8"));
  if (is_long && !plan.single_still() && !name.ends_with(".gif")) {
    plan.set_max_parts(3);
    plan.set_needs_audio_part(!plan.numbered_stills());
    plan.set_needs_analysis(transport_stream && !analysed);
  }
  wire::VideoWork& stage = *plan.mutable_decode();
  stage.set_codec(script == "prores" ? "prores" : "h264");
  stage.set_bit_depth(8);
  stage.set_chroma(420);
  stage.set_width(1920);
  stage.set_height(1080);
  stage.set_frame_rate(30);
  stage.set_preset(transcode::v1::PRESET_BALANCED);
  stage.set_nvenc_preset(5);
  stage.set_nvenc_buffers(17);
  for (int i = 0; i < std::max(1, output.spec().renditions_size()); ++i)
    *plan.add_encodes() = stage;
  return plan;
}

absl::Status Inspect(const Outputs& outputs, bool analyse, int input, wire::Done& done) {
  const std::string script = ScriptOf(ReadSome(input, 0));
  if (script == "crash-inspect") {
    Record("crash");
    raise(SIGKILL);
  }
  if (script == "bad" || script.empty()) return Error(kBadInput, "not media: \xff");
  wire::Inspection& inspection = *done.mutable_inspection();
  inspection.mutable_media()->set_container(script);
  for (const wire::OutputRequest& output : outputs)
    *inspection.add_plans() = PlanOf(script, output, analyse);
  if (!analyse) return absl::OkStatus();
  Record("analyse");
  if (script == "broken-ts") return Error(kCannotSplit, "its clock runs backwards");
  inspection.mutable_analysis()->mutable_index()->set_duration_us(kLongMicros);
  return absl::OkStatus();
}

std::string ReadAll(int fd) {
  std::string all;
  for (std::string bytes; !(bytes = ReadSome(fd, std::ssize(all))).empty();) all += bytes;
  return all;
}

absl::Status WriteNew(int folder, const std::string& name, const std::string& bytes) {
  const UniqueFd file(openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0644));
  if (write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes)) return absl::OkStatus();
  return Error(kOutputFailed, "no output");
}

std::string KindOf(const wire::RunTask& task) {
  return task.has_video_part()   ? "part"
         : task.has_audio_part() ? "audio"
         : task.has_join()       ? "join"
                                 : "whole";
}

// A part holds a 'v' for each frame, and an audio part "audio". A still holds its frame's number.
absl::Status MakeOutput(const wire::RunTask& task, int index, const control::TaskFiles& fds,
                        transcode::v1::TranscodeResult& result) {
  std::string bytes = ReadAll(fds.at(control::kInputFile).get());
  const std::string script = ScriptOf(bytes);
  const wire::OutputRequest& output = task.outputs(index);
  const std::string name = NameOr(output.name());
  const int folder = fds.at(control::OutputFolderName(index)).get();
  if (name.starts_with("fail.")) return Error(kBadInput, "it cannot be made");
  if (task.has_audio_part()) return WriteNew(folder, task.audio_part().file_name(), "audio");
  const wire::VideoPart& part = task.video_part();
  const int64_t begin = part.begin_us() / kMicrosPerFrame;
  const int64_t end = (part.end_us() > 0 ? part.end_us() : kLongMicros) / kMicrosPerFrame;
  result.set_frames(end - begin);
  result.set_decoder(task.use_nvdec() ? "nvdec" : "software");
  result.add_files()->set_file_name(name);
  if (name.ends_with(".m4a")) result.add_notes("the video is dropped");
  if (const std::optional<NamePattern> stills = NamePattern::Parse(name)) {
    for (int64_t frame = begin; frame < end; ++frame) {
      if (script == "gap" && frame == begin + 1 && begin > 0) continue;
      const int64_t number = frame + 1 - (output.spec().frame_rate() > 0 ? 0 : begin);
      RETURN_IF_ERROR(WriteNew(folder, stills->Name(number), absl::StrCat(frame)));
    }
    return absl::OkStatus();
  }
  if (task.has_video_part())
    return WriteNew(folder, part.file_name(), std::string(end - begin, 'v'));
  if (task.has_join()) {
    const auto read_part = [&](const std::string& file) {
      return ReadAll(
          UniqueFd(openat(fds.at(control::kPartsFolder).get(), file.c_str(), O_RDONLY)).get());
    };
    bytes.clear();
    for (const std::string& file : task.join().video_parts()) bytes += read_part(file);
    result.set_frames(std::ssize(bytes));
    bytes += read_part(task.join().audio_part());
  }
  if (name.ends_with(".m3u8"))
    RETURN_IF_ERROR(WriteNew(folder, MemberPrefix(name) + "v-00001.ts", bytes));
  return WriteNew(folder, name, bytes);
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
      if (command.has_inspect() || command.has_analyse() || command.has_run_task())
        Begin(command, *std::move(descriptors));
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
      *event.mutable_failed() = control::ToFailure(Error(kDeviceLost, "the self-test failed"));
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
                 fds = control::FilesOf(command, std::move(descriptors))]() mutable {
      wire::Event event;
      event.set_id(command.id());
      wire::Done& done = *event.mutable_done();
      const bool analyse = command.has_analyse();
      const absl::Status status =
          command.has_run_task()
              ? RunTask(command.run_task(), fds, *activity, done)
              : Inspect(analyse ? command.analyse().outputs() : command.inspect().outputs(),
                        analyse, fds.at(control::kInputFile).get(), done);
      if (!status.ok()) *done.mutable_failure() = control::ToFailure(status);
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

  absl::Status RunTask(const wire::RunTask& task, const control::TaskFiles& fds, Activity& activity,
                       wire::Done& done) const {
    const std::string script = ScriptOf(ReadSome(fds.at(control::kInputFile).get(), 0));
    // An attempt must not see what an earlier one wrote.
    const std::string scratch = task.has_video_part() || task.has_audio_part() ? "" : "scratch";
    const int first_folder = fds.at(control::OutputFolderName(0)).get();
    if (!scratch.empty()) RETURN_IF_ERROR(WriteNew(first_folder, scratch, ""));
    Record(absl::StrCat("run ", uuid_, " ", script));
    std::string line = KindOf(task);
    for (const wire::OutputRequest& output : task.outputs()) line += " " + output.name();
    Record(task.analysis().index().duration_us() > 0 ? line + " analysed" : line);
    RETURN_IF_ERROR(Misbehave(script, activity));
    if (!scratch.empty()) unlinkat(first_folder, scratch.c_str(), 0);
    for (int i = 0; i < task.outputs_size(); ++i) {
      RETURN_IF_ERROR(MakeOutput(task, i, fds, *done.mutable_result()->add_results()));
    }
    return absl::OkStatus();
  }

  static constexpr int64_t kMemory = int64_t{16} << 30;

  control::ControlSocket socket_{UniqueFd(control::kWorkerControlFd)};
  std::string uuid_;
  bool ready_ = false;
  Mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Activity>> activities_ GUARDED_BY(mutex_);
};

}  // namespace
}  // namespace transcoded

int main() { transcoded::FakeWorker().Run(); }
