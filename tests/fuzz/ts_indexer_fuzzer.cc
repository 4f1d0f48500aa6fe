// A transport stream's index is made from a stranger's bytes, and every task then seeks by it.

#include <algorithm>

#include "codec/media/probe.h"
#include "codec/media/ts_indexer.h"
#include "tests/fuzz/require.h"

namespace transcoded {
namespace {

class MemorySource final : public media::ByteSource {
 public:
  explicit MemorySource(media::Bytes bytes) : bytes_(bytes) {}

  std::optional<int64_t> size() const override { return std::ssize(bytes_); }

  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override {
    const media::Bytes rest = bytes_.subspan(std::min<size_t>(offset, bytes_.size()));
    const size_t count = std::min(rest.size(), buffer.size());
    std::ranges::copy(rest.first(count), buffer.begin());
    return count;
  }

 private:
  media::Bytes bytes_;
};

void Check(media::Bytes bytes) {
  av_log_set_level(AV_LOG_QUIET);
  MemorySource input(bytes);
  const auto demuxer = media::Demuxer::Open(input, {}, media::Demuxer::Probing::kQuick);
  if (!demuxer.ok()) return;
  const absl::StatusOr<plan::SourceInfo> source = media::Probe(**demuxer, {});
  if (!source.ok() || source->container != "mpegts") return;
  media::ProgressTracker tracker;
  const auto index = media::IndexTransportStream(input, **demuxer, *source, std::nullopt, tracker);
  if (!index.ok()) return;
  using Keyframe = plan::TsIndex::Keyframe;
  Require(std::ranges::is_sorted(index->keyframes, {}, &Keyframe::position) &&
              index->keyframes.back().position < std::ssize(bytes),
          "the keyframes lie in the input, in order");
}

}  // namespace
}  // namespace transcoded

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  transcoded::Check({data, size});
  return 0;
}
