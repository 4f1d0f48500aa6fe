#pragma once

#include <memory>

#include "codec/media/progress_tracker.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded::software {

// libavcodec. Its frames are on the host, in a format that Picture can address.
absl::StatusOr<std::unique_ptr<stage::Decoder>> OpenSoftwareDecoder(const AVStream& stream,
                                                                    const plan::Limits& limits,
                                                                    int threads, bool low_latency);

// swscale, and the kernels' source on the host.
// `cores` are those of the whole task.
std::unique_ptr<stage::Converter> MakeSoftwareConverter(int cores = 1);

// x264, x265, SVT-AV1, libaom or libvpx, by libavcodec's `name`. `tracker` must outlive the
// encoder.
absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenSoftwareEncoder(
    const std::string& name, const plan::EncoderSettings& settings, int threads,
    media::ProgressTracker& tracker);

// JPEG, PNG or WebP, where each packet is a whole image; or thumbnails, where it is the planes.
absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenStillEncoder(
    const plan::EncoderSettings& settings, int threads);

// Each packet is a picture's rows of 8-bit RGB, with no padding.
std::unique_ptr<stage::Encoder> MakeRgbEncoder(const plan::EncoderSettings& settings);

// Its packets come late, in batches. `tracker` must outlive the encoder.
absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenGifEncoder(
    const plan::EncoderSettings& settings, media::ProgressTracker& tracker);

// SVT-AV1 ignores a cap on a quality at low latency, and is given a constant rate instead.
bool SvtAv1RunsAtItsCap(const plan::EncoderSettings& settings);

}  // namespace transcoded::software
