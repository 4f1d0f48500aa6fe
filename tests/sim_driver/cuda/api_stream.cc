// libcuda.so.1: streams and events.

#include "tests/sim_driver/cuda/driver.h"
#include "tests/sim_driver/cuda/stream.h"

namespace transcoded::sim {
namespace {

struct Event : Resource {
  static constexpr const char* kKind = "event";

  bool timed = true;
  Marker marker;
  std::shared_ptr<Clock::time_point> reached_at;  // Null until it is recorded.
};

template <typename Body>
CUresult OnStream(const char* name, CUstream handle, Body body) {
  return InContext(name, [&](const auto& context) {
    const auto stream = FindStream(context, handle);
    return stream ? body(*stream) : kInvalidHandle;
  });
}

// Any thread may wait for an event, whichever context it has.
template <typename Body>
CUresult OnEvent(const char* name, CUevent handle, Body body) {
  const CallScope call(name);
  SIM_TRY(CheckInitialized());
  const auto event = Find<Event>(handle);
  if (!event) return kInvalidHandle;
  SIM_TRY(Admit(event->context->gpu));
  const DriverLock lock(DriverMutex());
  SIM_TRY(body(*event));
  return StickyError();
}

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return InContext("cuStreamCreate", [&](const auto& context) {
    if (flags > CU_STREAM_NON_BLOCKING) return BadArgument("unknown flags");
    context->streams.push_back(Create<Stream>(context, flags != CU_STREAM_NON_BLOCKING));
    *handle = static_cast<CUstream>(context->streams.back()->handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  return InContext("cuStreamDestroy", [&](const auto& context) {
    const auto stream = FindOwn<Stream>(handle);
    if (!stream) return kInvalidHandle;
    stream->Synchronize();
    std::erase(context->streams, stream);
    RemoveResource(*stream);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy(CUstream handle) { return cuStreamDestroy_v2(handle); }

CUresult cuStreamSynchronize(CUstream handle) {
  return OnStream("cuStreamSynchronize", handle, [](Stream& stream) {
    stream.Synchronize();
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return OnStream("cuStreamQuery", handle, [](Stream& stream) {
    return stream.Poll(NextTick()) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned /*flags*/) {
  return OnStream("cuStreamWaitEvent", handle, [&](Stream& stream) {
    const auto event = Find<Event>(event_handle);
    if (!event) return kInvalidHandle;
    stream.Wait(event->marker);
    stream.Enqueue(nullptr);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return InContext("cuEventCreate", [&](const auto& context) {
    const auto event = Create<Event>(context);
    event->timed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
    *handle = static_cast<CUevent>(event->handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventDestroy_v2(CUevent handle) {
  return OnEvent("cuEventDestroy", handle, [](Event& event) {
    RemoveResource(event);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return OnStream("cuEventRecord", stream_handle, [&](Stream& stream) {
    const auto event = FindOwn<Event>(handle);
    if (!event) return kInvalidHandle;
    event->reached_at = std::make_shared<Clock::time_point>();
    event->marker = stream.Enqueue([at = event->reached_at](const Work&) { *at = Clock::now(); });
    return CUDA_SUCCESS;
  });
}

CUresult cuEventQuery(CUevent handle) {
  return OnEvent("cuEventQuery", handle, [](const Event& event) {
    const Marker& marker = event.marker;
    return !marker.stream || marker.stream->Poll(marker.tick) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return OnEvent("cuEventSynchronize", handle, [](const Event& event) {
    event.marker.Reach();
    return CUDA_SUCCESS;
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start_handle, CUevent end_handle) {
  return OnEvent("cuEventElapsedTime", start_handle, [&](const Event& start) {
    const auto end = Find<Event>(end_handle);
    if (!end) return kInvalidHandle;
    if (!start.timed || !end->timed || !start.reached_at || !end->reached_at) {
      return Refuse(kInvalidHandle, start.context->gpu, "invalid_argument",
                    "an event has no timing or was never recorded");
    }
    if (!start.marker.Reached() || !end->marker.Reached()) return CUDA_ERROR_NOT_READY;
    *milliseconds =
        std::chrono::duration<float, std::milli>(*end->reached_at - *start.reached_at).count();
    return CUDA_SUCCESS;
  });
}

}  // extern "C"

}  // namespace transcoded::sim
