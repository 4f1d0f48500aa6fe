#pragma once

#include <deque>
#include <functional>
#include <future>
#include <vector>

#include "codec/media/ffmpeg.h"

namespace transcoded::media {

// Encodes AAC or Opus on several threads, a few seconds to each, because one thread is slower than
// a GPU's video. A packet depends only on the audio near it, so an encoder that starts a little
// early gives packets that fit those before them. Used by one thread, on which it calls the sink.
class ChunkedEncoder {
 public:
  // `open` is called on any thread, and must always give the same settings.
  using Opener = std::function<absl::StatusOr<CodecContextPtr>()>;

  ChunkedEncoder(Opener open, int threads, PacketSink sink)
      : open_(std::move(open)), threads_(threads), sink_(std::move(sink)) {}

  absl::Status Encode(AvFramePtr frame);
  absl::Status Flush();

 private:
  using Packets = std::vector<PacketPtr>;

  // Of the packets from `begin_` up to `end`.
  void StartChunk(int64_t end);
  absl::Status DeliverUntil(size_t still_running);

  Opener open_;
  size_t threads_;
  PacketSink sink_;
  // The next chunk's, with its lead-in.
  std::deque<AvFramePtr> frames_;
  int64_t begin_ = INT64_MIN;
  // Last, because destroying one waits for its thread.
  std::deque<std::future<absl::StatusOr<Packets>>> running_;
};

}  // namespace transcoded::media
