#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/jobs/caller.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/storage/media_roots.h"
#include "server/daemon/storage/state_dir.h"
#include "tests/unit/server/temp_dir.h"

namespace transcoded {

namespace v1 = transcode::v1;

// Waits, under a generous deadline, and returns whether the condition came true.
bool Eventually(const std::function<bool()>& condition);

// A client without a transport. Thread-safe.
class FakeClient : public jobs::Caller {
 public:
  void Send(const std::string& bytes);
  void Cancel();
  void StopReading();

  // Waits for the call to end. Returns "OK" or the error's reason.
  std::string End() const;
  // All the bytes that were sent of one output.
  std::string output(int index = 0) const;
  v1::TranscodeResult result() const;

  absl::Status Interruption() const override;
  std::optional<v1::TranscodeRequest> TryRead() override;
  bool InputEnded() const override;
  bool CanWrite() const override;
  void Write(v1::TranscodeResponse response) override;

 private:
  friend class TestDaemon;

  const std::shared_ptr<system::Waker> waker_ = system::Waker::Create().value();
  mutable Mutex mutex_;
  std::deque<v1::TranscodeRequest> requests_ GUARDED_BY(mutex_);
  bool closed_ GUARDED_BY(mutex_) = false;
  bool cancelled_ GUARDED_BY(mutex_) = false;
  bool reading_ GUARDED_BY(mutex_) = true;
  std::map<int, std::string> outputs_ GUARDED_BY(mutex_);
  v1::TranscodeResult result_ GUARDED_BY(mutex_);
  std::optional<absl::Status> status_ GUARDED_BY(mutex_);
};

// All of the daemon but gRPC, on the workers of fake_worker.cc.
class TestDaemon {
 public:
  TestDaemon();
  ~TestDaemon();

  // Set `options` and `limits`, and write any faults in `dir`, before this.
  void Start(int gpus);

  std::shared_ptr<FakeClient> Call(const std::string& upload, v1::TranscodeStart start = {},
                                   bool stays_open = false);

  v1::Device Device(int position) const { return fleet->ListDevices().at(position); }
  bool AwaitState(int position, v1::Device::State wanted) const;
  int CountEvents(const std::string& line) const;
  void Clear(const std::string& fault) const { std::filesystem::remove(dir / fault); }

  TempDir dir;
  fleet::FleetOptions options;
  jobs::JobLimits limits;
  storage::MediaRoots roots;
  std::unique_ptr<storage::StateDir> state;
  std::unique_ptr<fleet::Fleet> fleet;

 private:
  jobs::CallThreads threads_{1000};
  std::vector<std::shared_ptr<FakeClient>> clients_;
};

}  // namespace transcoded
