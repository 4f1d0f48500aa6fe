#include "codec/software/concealment.h"

#include <atomic>

#include "codec/media/ffmpeg_versions.h"
#include "codec/media/log_watch.h"

namespace transcoded::software {
namespace {

// Gives each picture a byte that its thread sets on concealment. libavcodec returns frames in the
// order of its threads' work, so the byte is set by the time the frame comes out. It is atomic
// because a later packet that repeats the time may share it.
int AllocateMarkedFrame(AVCodecContext* decoder, AVFrame* frame, int flags) {
  const int result = avcodec_default_get_buffer2(decoder, frame, flags);
  // Without frame threads the flags are right, and this is the caller's thread.
  if (result < 0 || (decoder->active_thread_type & FF_THREAD_FRAME) == 0) return result;

  thread_local std::unique_ptr<AVBufferRef, media::FreeByAddress<av_buffer_unref>> mark;
  thread_local int64_t marked_pts = AV_NOPTS_VALUE;
  // One packet may need several frames, as when film grain is added to a copy of its picture.
  if (frame->pts == AV_NOPTS_VALUE || frame->pts != marked_pts) {
    mark.reset(media::Allocated(av_buffer_allocz(1)));
  }
  marked_pts = frame->pts;
  thread_local const media::LogWatch watch(
      [](const void* /*source*/, int /*level*/, std::string_view text) {
        if (text.starts_with("concealing ")) std::atomic_ref(*mark->data).store(1);
      });
  return av_buffer_replace(&frame->opaque_ref, mark.get());
}

}  // namespace

void WatchForConcealment(AVCodecContext& decoder) {
  decoder.get_buffer2 = AllocateMarkedFrame;
  media::AllowCallbacksOnAnyThread(decoder);
}

bool IsDamaged(const AVFrame& frame) {
  return frame.decode_error_flags != 0 ||
         (frame.opaque_ref != nullptr && std::atomic_ref(*frame.opaque_ref->data).load() != 0);
}

}  // namespace transcoded::software
