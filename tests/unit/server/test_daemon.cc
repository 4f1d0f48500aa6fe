#include "tests/unit/server/test_daemon.h"

#include <chrono>
#include <csignal>
#include <sstream>
#include <thread>

#include "base/errors.h"
#include "server/daemon/jobs/serve.h"

namespace transcoded {

constexpr Seconds kPatience = 120;

bool Eventually(const std::function<bool()>& condition) {
  const Seconds deadline = SteadyNow() + kPatience;
  while (!condition()) {
    if (SteadyNow() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

void FakeClient::Send(const std::string& bytes) {
  const MutexLock lock(mutex_);
  requests_.emplace_back().set_input(bytes);
  waker_->Wake();
}

void FakeClient::Cancel() {
  const MutexLock lock(mutex_);
  cancelled_ = true;
  waker_->Wake();
}

void FakeClient::StopReading() {
  const MutexLock lock(mutex_);
  reading_ = false;
}

std::string FakeClient::End() const {
  std::optional<absl::Status> status;
  const bool ended = Eventually([&] {
    const MutexLock lock(mutex_);
    return (status = status_).has_value();
  });
  if (!ended) return "still running";
  return status->ok() ? "OK" : ReasonOf(*status);
}

std::string FakeClient::output(int index) const {
  const MutexLock lock(mutex_);
  return outputs_.contains(index) ? outputs_.at(index) : "";
}

v1::TranscodeResult FakeClient::result() const {
  End();
  const MutexLock lock(mutex_);
  return result_;
}

absl::Status FakeClient::Interruption() const {
  const MutexLock lock(mutex_);
  return cancelled_ ? Error(kCancelled, "cancelled") : absl::OkStatus();
}

std::optional<v1::TranscodeRequest> FakeClient::TryRead() {
  const MutexLock lock(mutex_);
  if (requests_.empty()) return std::nullopt;
  v1::TranscodeRequest request = std::move(requests_.front());
  requests_.pop_front();
  return request;
}

bool FakeClient::InputEnded() const {
  const MutexLock lock(mutex_);
  return closed_ && requests_.empty();
}

bool FakeClient::CanWrite() const {
  const MutexLock lock(mutex_);
  return reading_;
}

void FakeClient::Write(v1::TranscodeResponse response) {
  const MutexLock lock(mutex_);
  outputs_[response.output().output()] += response.output().data();
  if (response.has_result()) result_ = response.result();
}

TestDaemon::TestDaemon() {
  signal(SIGPIPE, SIG_IGN);
  setenv("FAKE_MACHINE", (dir / "").c_str(), /*overwrite=*/1);
  std::filesystem::create_directory(dir / "root");
  roots = storage::MediaRoots::Create({dir / "root"}).value();
  state = storage::StateDir::Open(dir / "state", {.min_free_bytes = 0}).value();
  options = {.worker_program =
                 std::filesystem::read_symlink("/proc/self/exe").replace_filename("fake_worker"),
             .cores = 4,
             .self_test_interval = 0.05,
             .self_test = false};
}

TestDaemon::~TestDaemon() {
  for (const auto& client : clients_) client->Cancel();
  if (!threads_.WaitUntilIdle(kPatience)) std::abort();
}

void TestDaemon::Start(int gpus) {
  dir.Write("gpus", std::to_string(gpus));
  fleet = fleet::Fleet::Start(options).value();
  fleet->AddGpus(fleet::DiscoverGpus(options, {}, /*interrupt=*/-1).value());
}

std::shared_ptr<FakeClient> TestDaemon::Call(const std::string& upload, v1::TranscodeStart start,
                                             bool stays_open) {
  auto client = clients_.emplace_back(std::make_shared<FakeClient>());
  {
    const MutexLock lock(client->mutex_);
    client->closed_ = !stays_open;
    *client->requests_.emplace_back().mutable_start() = std::move(start);
  }
  client->Send(upload);
  const absl::Status launched = threads_.Launch(client->waker_, [this, client] {
    const absl::Status status =
        jobs::ServeTranscode({*fleet, roots, *state, limits}, *client, client->waker_);
    const MutexLock lock(client->mutex_);
    client->status_ = status;
  });
  if (!launched.ok()) std::abort();
  return client;
}

bool TestDaemon::AwaitState(int position, v1::Device::State wanted) const {
  return Eventually([&] { return Device(position).state() == wanted; });
}

int TestDaemon::CountEvents(const std::string& line) const {
  std::istringstream log(dir.Read("log"));
  int count = 0;
  for (std::string event; std::getline(log, event);) count += event == line ? 1 : 0;
  return count;
}

}  // namespace transcoded
