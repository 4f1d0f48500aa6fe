#include "tests/sim_driver/cuda/stream.h"

#include <algorithm>

namespace transcoded::sim {
namespace {

// A real stream's queue is finite too: the caller blocks until there is room.
constexpr size_t kQueueLength = 1024;

}  // namespace

Tick NextTick() {
  static Tick last = 0;
  return ++last;
}

bool Marker::Reached() const { return !stream || stream->HasRun(tick); }

void Marker::Reach() const {
  if (stream) stream->RunUntil(tick);
}

Marker Stream::End() {
  if (queue_.empty()) return {};
  return {shared_from_this(), queue_.back().issued, queue_.back().predecessors};
}

void Stream::WaitForDefaultStreamOrder() {
  if (!blocking_) return;
  if (context->default_stream.get() != this) {
    Wait(context->default_stream->End());
    return;
  }
  for (const std::shared_ptr<Stream>& other : context->streams) {
    if (other.get() != this && other->blocking_) Wait(other->End());
  }
}

Marker Stream::Enqueue(std::function<void(const Work&)> run) {
  if (queue_.size() >= kQueueLength) RunUntil(queue_.front().issued);
  // What has already run needs no entry: its time of completion orders it.
  if (queue_.empty() && waits_.empty()) predecessors_.clear();
  WaitForDefaultStreamOrder();
  const Tick now = NextTick();
  predecessors_[handle] = now;
  queue_.push_back({CallScope::Current(), context.get(), handle, now, predecessors_,
                    std::exchange(waits_, {}), std::move(run)});
  return End();
}

void Stream::Wait(const Marker& marker) {
  if (marker.Reached()) return;
  for (const auto& [stream, tick] : marker.predecessors) {
    predecessors_[stream] = std::max(predecessors_[stream], tick);
  }
  waits_.push_back(marker);
}

void Stream::RunUntil(Tick tick) {
  while (!HasRun(tick)) {
    const Work work = std::move(queue_.front());
    queue_.pop_front();
    for (const Marker& marker : work.waits) marker.Reach();
    const CallScope call(work.call);
    if (work.run && StickyError() == CUDA_SUCCESS) work.run(work);
  }
  polled_.erase(polled_.begin(), polled_.upper_bound(tick));
}

void Stream::Synchronize() { Enqueue(nullptr).Reach(); }

bool Stream::Poll(Tick tick) {
  if (HasRun(tick)) return true;
  tick = std::min(tick, queue_.back().issued);
  if (polled_.insert(tick).second) return false;
  RunUntil(tick);
  return true;
}

std::shared_ptr<Stream> FindStream(const std::shared_ptr<Context>& context, CUstream handle) {
  if (reinterpret_cast<uintptr_t>(handle) <= 2) return context->default_stream;
  std::shared_ptr<Stream> stream = Find<Stream>(handle);
  if (!stream || stream->context == context) return stream;
  return Refuse(nullptr, context->gpu, "wrong_context", "the stream belongs to another context");
}

void SynchronizeContext(Context& context) {
  for (const std::shared_ptr<Stream>& stream : context.streams) stream->Synchronize();
}

}  // namespace transcoded::sim
