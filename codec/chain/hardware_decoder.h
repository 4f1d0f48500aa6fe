#pragma once

#include <functional>
#include <memory>

#include "codec/media/progress_tracker.h"
#include "codec/nvidia/gpu_queue.h"
#include "codec/plan/notes.h"
#include "codec/stage/stages.h"

namespace transcoded::chain {

using DecoderOpener = std::function<absl::StatusOr<std::unique_ptr<stage::Decoder>>()>;

// NVDEC, made to behave as libavcodec does: the same frames, with the same times and captions.
// When the stream turns out to be beyond NVDEC or damaged, or NVDEC's pictures do not match its
// packets, software takes over from the last keyframe and no frame is lost. If it is too late for
// that, decoding fails with kCannotReplay. Every argument must outlive the decoder.
absl::StatusOr<std::unique_ptr<stage::Decoder>> OpenHardwareDecoder(
    nvidia::GpuQueue& gpu_queue, const AVStream& stream, bool has_timestamps, bool low_latency,
    DecoderOpener open_software, media::ProgressTracker& tracker, plan::Notes& notes);

}  // namespace transcoded::chain
