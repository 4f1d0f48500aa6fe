#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/errors.h"

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
}

namespace transcoded::media {

// Deleters for the two shapes of libav's free functions.
template <auto kFree>
struct FreeByAddress {
  template <class T>
  void operator()(T* object) const {
    kFree(&object);
  }
};

template <auto kFree>
struct FreeByValue {
  template <class T>
  void operator()(T* object) const {
    kFree(object);
  }
};

using PacketPtr = std::unique_ptr<AVPacket, FreeByAddress<av_packet_free>>;
using AvFramePtr = std::unique_ptr<AVFrame, FreeByAddress<av_frame_free>>;
using CodecContextPtr = std::unique_ptr<AVCodecContext, FreeByAddress<avcodec_free_context>>;
using ParametersPtr = std::unique_ptr<AVCodecParameters, FreeByAddress<avcodec_parameters_free>>;

using Bytes = std::span<const uint8_t>;

// Takes a finished packet.
using PacketSink = std::function<absl::Status(PacketPtr)>;

// Owns the options given to an open call.
class Options {
 public:
  Options() = default;
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;
  ~Options() { av_dict_free(&dictionary_); }

  void Set(const char* key, const std::string& value);
  void Set(const char* key, int64_t value) { Set(key, std::to_string(value)); }
  AVDictionary** address() { return &dictionary_; }

 private:
  AVDictionary* dictionary_ = nullptr;
};

// OK unless `result` is negative.
absl::Status CheckAv(int result, absl::string_view doing, Reason reason = kInternal);

// libav fails to allocate a small object only when the process has no memory left. Like operator
// new, this then ends the process.
template <class T>
T* Allocated(T* object) {
  if (object == nullptr) std::abort();
  return object;
}

inline PacketPtr NewPacket() { return PacketPtr(Allocated(av_packet_alloc())); }
inline PacketPtr ClonePacket(const AVPacket& packet) {
  return PacketPtr(Allocated(av_packet_clone(&packet)));
}
inline AvFramePtr NewAvFrame() { return AvFramePtr(Allocated(av_frame_alloc())); }
inline ParametersPtr NewParameters() {
  return ParametersPtr(Allocated(avcodec_parameters_alloc()));
}

inline Bytes BytesOf(const AVPacket& packet) {
  return {packet.data, static_cast<size_t>(packet.size)};
}
inline Bytes BytesOf(const std::string& text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}
inline bool IsKeyframe(const AVPacket& packet) { return (packet.flags & AV_PKT_FLAG_KEY) != 0; }

// The parameter sets or the configuration that hold from this packet on; usually empty.
Bytes NewHeaderOf(const AVPacket& packet);
inline Bytes HeaderOf(const AVCodecParameters& parameters) {
  return {parameters.extradata, static_cast<size_t>(parameters.extradata_size)};
}
// An edit list hides what it shows, but later packets may need it decoded.
inline bool IsHidden(const AVPacket& packet) { return (packet.flags & AV_PKT_FLAG_DISCARD) != 0; }
inline bool IsCorrupt(const AVPacket& packet) { return (packet.flags & AV_PKT_FLAG_CORRUPT) != 0; }

// Empty when there is no such tag.
std::string TagOf(const AVDictionary* tags, const char* name);
std::vector<std::string> TagNames(const AVDictionary* tags);

// `names` has commas between. A format goes by its first name, such as "mov" for MP4.
bool IsOneOf(const AVInputFormat& format, const char* names);

absl::StatusOr<PacketPtr> PacketOf(Bytes bytes);
// A packet with the same times and flags, and other contents.
absl::StatusOr<PacketPtr> WithBytes(const AVPacket& packet, Bytes bytes);
void SetExtradata(AVCodecParameters& parameters, Bytes bytes);
absl::StatusOr<ParametersPtr> CopyParameters(const AVCodecParameters& parameters);
absl::StatusOr<ParametersPtr> ParametersOf(const AVCodecContext& context);

// A context for the stream's decoder, not yet opened.
absl::StatusOr<CodecContextPtr> NewDecoder(const AVStream& stream);
absl::StatusOr<CodecContextPtr> NewEncoder(const std::string& name);

// Sends a frame, or null to flush, and passes on every packet that is ready.
absl::Status EncodeFrame(AVCodecContext& encoder, const AVFrame* frame, const PacketSink& sink);

}  // namespace transcoded::media
