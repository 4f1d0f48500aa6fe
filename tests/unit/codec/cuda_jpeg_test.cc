// JPEG from the CUDA cores, beside libavcodec's.

#include "codec/jpeg/cuda_jpeg_encoder.h"
#include "codec/self_test/pattern.h"
#include "codec/software/software_stages.h"
#include "tests/unit/codec/footage.h"
#include "tests/unit/codec/gpu_fixture.h"
#include "tests/unit/codec/image.h"

namespace transcoded::test {
namespace {

struct Stills {
  int bytes = 0;
  double mean_error = 0;
};

class CudaJpeg : public GpuTest {
 protected:
  Stills Encode(bool on_gpu, plan::Size size, int quality, const std::vector<Painter>& painters) {
    const plan::EncoderSettings settings{
        .codec = plan::VideoCodec::kJpeg, .size = size, .rate = {.software_quality = quality}};
    const auto encoder = Must(on_gpu ? jpeg::OpenCudaJpegEncoder(gpu_queue(), settings)
                                     : software::OpenStillEncoder(settings, 1));
    Stills stills;
    std::vector<media::PacketPtr> packets;
    const media::PacketSink keep = [&](media::PacketPtr packet) {
      EXPECT_EQ(packet->pts, std::ssize(packets));
      stills.bytes += packet->size;
      packets.push_back(std::move(packet));
      return absl::OkStatus();
    };
    std::vector<stage::Frame> inputs;
    for (const Painter& painter : painters) {
      const stage::Frame& input =
          inputs.emplace_back(Paint(encoder->input_format(), size, painter));
      Must(encoder->Encode(on_gpu ? ToDevice(gpu_queue(), input) : input.Share(),
                           {std::ssize(inputs) - 1}, keep));
    }
    Must(encoder->Flush(keep));

    const media::ParametersPtr parameters = Must(media::CopyParameters(encoder->parameters()));
    AVStream stream{};
    stream.codecpar = parameters.get();
    stream.time_base = {1, 25};
    const auto decoder = Must(software::OpenSoftwareDecoder(stream, {}, 1, false));
    const std::vector<stage::Frame> decoded = Must(self_test::DecodeAll(*decoder, packets));
    EXPECT_EQ(decoder->damaged_packets(), 0);
    for (size_t i = 0; i < inputs.size(); ++i) {
      stills.mean_error = std::max(stills.mean_error, Compare(decoded.at(i), inputs[i]).mean);
    }
    return stills;
  }
};

TEST_F(CudaJpeg, IsAsSmallAndAsCloseAsLibavcodecAtEveryQuality) {
  for (const int quality : {1, 3, 10, 31}) {
    SCOPED_TRACE(quality);
    const std::vector<Painter> painters = {Waves(0), NoisyWaves(1), Waves(2)};
    const Stills ours = Encode(true, {208, 144}, quality, painters);
    const Stills theirs = Encode(false, {208, 144}, quality, painters);
    EXPECT_LE(ours.bytes, 1.02 * theirs.bytes);
    EXPECT_LE(ours.mean_error, 1.03 * theirs.mean_error);
  }
}

TEST_F(CudaJpeg, TakesAnySize) {
  for (const plan::Size size : {plan::Size{1, 1}, {2, 35}, {17, 16}, {299, 299}}) {
    EXPECT_LT(Encode(true, size, 1, {Waves(0)}).mean_error, 1) << size.width << "x" << size.height;
  }
}

// Flat colour has one symbol to a code. The chequers have the largest coefficients, and the noise
// has more of them than the encoder fetches at first.
TEST_F(CudaJpeg, TakesTheExtremes) {
  const Painter flat = [](int, int, int) { return 255; };
  const Painter fine_chequers = [](int, int x, int y) { return (x + y) % 2 * 255; };
  const Painter block_chequers = [](int, int x, int y) { return (x / 8 + y / 8) % 2 * 255; };
  const std::vector<uint8_t> noise = PlanesOf(DrawFootage(Content::kHarshNoise, {320, 240}, 0, 1));
  const Painter noisy = [&](int, int x, int y) { return noise[320 * y + x]; };
  EXPECT_LT(
      Encode(true, {320, 240}, 1, {flat, noisy, noisy, fine_chequers, block_chequers}).mean_error,
      1);
}

}  // namespace
}  // namespace transcoded::test
