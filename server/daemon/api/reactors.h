#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "base/errors.h"
#include "server/daemon/api/rpc_guard.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/jobs/caller.h"

namespace transcoded::api {

namespace v1 = transcode::v1;

inline v1::TranscodeRequest AsTranscodeRequest(v1::TranscodeRequest request) { return request; }

inline v1::TranscodeRequest AsTranscodeRequest(v1::ProbeRequest probe) {
  v1::TranscodeRequest request;
  if (probe.has_input_path()) {
    request.mutable_start()->set_input_path(probe.input_path());
  } else if (probe.has_input_url()) {
    request.mutable_start()->set_input_url(probe.input_url());
  } else {
    request.set_input(std::move(*probe.mutable_input()));
  }
  return request;
}

// Joins a streaming call to the thread that serves it. That thread starts every operation; gRPC's
// threads only set a flag and wake it. Each flag hands its message from one side to the other.
template <typename Base, typename Request>
class StreamReactor : public Base, public jobs::Caller {
 public:
  StreamReactor(grpc::CallbackServerContext& context, const jobs::CallThreads& threads)
      : context_(context), threads_(threads) {}

  // Runs `serve(caller, waker)` on a thread of its own and ends the call with its status.
  template <typename Reactor, typename Serve>
  static void Launch(const std::shared_ptr<Reactor>& reactor, jobs::CallThreads& threads,
                     Seconds timeout, const Serve& serve) {
    StreamReactor& call = *reactor;
    call.self_ = reactor;
    absl::StatusOr<std::shared_ptr<system::Waker>> waker = system::Waker::Create();
    absl::Status status = waker.status();
    if (status.ok()) {
      call.waker_ = *waker;
      status = threads.Launch(*waker, [&call, reactor, timeout, serve] {
        call.StartRead(&call.request_);
        call.End(serve(call, call.waker_), timeout);
      });
    }
    if (!status.ok()) call.Finish(ToGrpc(call.context_, status));
  }

  // Ends the call without reading from it.
  static void Refuse(const std::shared_ptr<StreamReactor>& reactor, const absl::Status& status) {
    reactor->self_ = reactor;
    reactor->Finish(ToGrpc(reactor->context_, status));
  }

  absl::Status Interruption() const override {
    if (cancelled_ || context_.IsCancelled()) return Error(kCancelled, "the call was cancelled");
    if (threads_.aborted()) {
      return Error(kShuttingDown, "the daemon stopped before the job was done (--grace-period)");
    }
    return absl::OkStatus();
  }

  std::optional<v1::TranscodeRequest> TryRead() override {
    if (!has_request_.exchange(false)) return std::nullopt;
    v1::TranscodeRequest request = AsTranscodeRequest(std::exchange(request_, {}));
    this->StartRead(&request_);
    return request;
  }

  bool InputEnded() const override { return input_ended_; }
  bool CanWrite() const override { return !writing_; }

  void OnReadDone(bool ok) override { Set(ok ? has_request_ : input_ended_, true); }
  void OnCancel() override { Set(cancelled_, true); }
  void OnDone() override {
    const auto self = std::move(self_);
    Set(done_, true);
  }

 protected:
  void BeginWrite() { writing_ = true; }
  void EndWrite(bool ok) {
    if (!ok) cancelled_ = true;
    Set(writing_, false);
  }

 private:
  void Set(std::atomic<bool>& flag, bool value) {
    flag = value;
    if (waker_) waker_->Wake();
  }

  // A status cannot overtake a message, so a client that never reads is cut off instead.
  void End(const absl::Status& status, Seconds timeout) {
    if (!Await([this] { return !writing_; }, timeout)) context_.TryCancel();
    this->Finish(ToGrpc(context_, status));
    // Lets the status leave before a daemon that is stopping closes the connection.
    Await([this] { return done_.load(); }, 1);
  }

  template <typename Condition>
  bool Await(Condition condition, Seconds timeout) {
    constexpr Seconds kWhenAborted = 1;
    Seconds deadline = SteadyNow() + timeout;
    while (!condition()) {
      if (threads_.aborted()) deadline = std::min(deadline, SteadyNow() + kWhenAborted);
      if (SteadyNow() >= deadline) return false;
      waker_->Wait(deadline - SteadyNow());
    }
    return true;
  }

  grpc::CallbackServerContext& context_;  // Gone after OnDone, which follows Finish.
  const jobs::CallThreads& threads_;
  std::shared_ptr<StreamReactor> self_;  // gRPC's share in the reactor.
  std::shared_ptr<system::Waker> waker_;
  Request request_;
  std::atomic<bool> has_request_ = false;
  std::atomic<bool> input_ended_ = false;
  std::atomic<bool> writing_ = false;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> done_ = false;
};

class TranscodeReactor final
    : public StreamReactor<grpc::ServerBidiReactor<v1::TranscodeRequest, v1::TranscodeResponse>,
                           v1::TranscodeRequest> {
 public:
  using StreamReactor::StreamReactor;

  void Write(v1::TranscodeResponse response) override {
    response_ = std::move(response);
    BeginWrite();
    StartWrite(&response_);
  }
  void OnWriteDone(bool ok) override { EndWrite(ok); }

 private:
  v1::TranscodeResponse response_;
};

class ProbeReactor final
    : public StreamReactor<grpc::ServerReadReactor<v1::ProbeRequest>, v1::ProbeRequest> {
 public:
  using StreamReactor::StreamReactor;

  // A probe's one answer goes with its status.
  void Write(v1::TranscodeResponse /*response*/) override {}
};

}  // namespace transcoded::api
