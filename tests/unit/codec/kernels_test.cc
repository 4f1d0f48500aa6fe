// Every test here runs on both converters: the CUDA kernels, and the software one.

#include <algorithm>
#include <cmath>

#include "codec/chain/deinterlacer.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/pixel/blend.h"
#include "codec/software/software_stages.h"
#include "tests/unit/codec/gpu_fixture.h"
#include "tests/unit/codec/reference.h"

namespace transcoded::test {
namespace {

constexpr plan::Size kKernelTestSize{96, 64};
constexpr plan::Color kBt601{AVCOL_PRI_SMPTE170M, AVCOL_TRC_SMPTE170M, AVCOL_SPC_SMPTE170M};
constexpr plan::Color kPq{AVCOL_PRI_BT2020, AVCOL_TRC_SMPTE2084, AVCOL_SPC_BT2020_NCL};
constexpr plan::Color kHlg{AVCOL_PRI_BT2020, AVCOL_TRC_ARIB_STD_B67, AVCOL_SPC_BT2020_NCL};

stage::Conversion Scaling(plan::Size from, plan::Size to,
                          AVPixelFormat format = AV_PIX_FMT_YUV420P) {
  return {{plan::Rect::Of(from), plan::Rect::Of(to)}, to, format, {plan::kBt709, plan::kBt709}};
}

stage::Conversion ToneMapping(plan::Size size, plan::Color from, double peak_nits) {
  stage::Conversion conversion = Scaling(size, size);
  conversion.color = {from, plan::kBt709, 10, peak_nits};
  return conversion;
}

// Each field shows the scene at its own time. The top field comes first.
stage::Frame Interlace(Painter (*scene)(int), int frame, AVPixelFormat format = AV_PIX_FMT_YUV420P,
                       plan::Size size = kKernelTestSize) {
  const Painter fields[] = {scene(2 * frame), scene(2 * frame + 1)};
  return Paint(format, size, [&](int plane, int x, int y) { return fields[y % 2](plane, x, y); });
}

class Kernels : public GpuTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (on_gpu()) GpuTest::SetUp();
    if (!IsSkipped())
      converter_ =
          on_gpu() ? nvidia::MakeCudaConverter(gpu_queue()) : software::MakeSoftwareConverter();
  }

  void TearDown() override {
    converter_.reset();
    GpuTest::TearDown();
  }

  static bool on_gpu() { return GetParam(); }

  Image Convert(const stage::Frame& frame, const stage::Conversion& conversion) {
    return Read(Must(converter_->Convert(Place(frame), conversion)));
  }

  Image Deinterlace(const stage::Frame& previous, const stage::Frame& current,
                    const stage::Frame& next, bool second) {
    const stage::Frame frames[] = {Place(previous), Place(current), Place(next)};
    return Read(
        Must(chain::DeinterlaceField(*converter_, {&frames[0], &frames[1], &frames[2], second})));
  }

  Image DeinterlaceAlone(const stage::Frame& frame) {
    const stage::Frame placed = Place(frame);
    return Read(Must(chain::DeinterlaceField(*converter_, {.current = &placed})));
  }

  // The kernels may only round. swscale has short integer weights, and dithers.
  void ExpectLikeReference(const stage::Frame& frame, const stage::Conversion& conversion,
                           double slack = 0) {
    const Difference difference =
        Compare(Convert(frame, conversion), ReferenceConvert(ImageOf(frame), conversion));
    const double step = av_pix_fmt_desc_get(conversion.format)->comp[0].depth > 8 ? 0.25 : 1;
    EXPECT_LE(difference.greatest, (on_gpu() ? step / 2 + 0.02 : 2.25) + slack);
    EXPECT_LE(difference.mean, on_gpu() ? 0.3 * step : 0.55);
  }

  // Signal i fills columns 2i and 2i + 1.
  Image ToneMapGreys(const std::vector<double>& signals, plan::Color from, double peak_nits) {
    const plan::Size size{2 * static_cast<int>(signals.size()), 8};
    const stage::Frame greys = Paint(AV_PIX_FMT_YUV420P10, size, [&](int plane, int x, int) {
      return plane == 0 ? 16 + 219 * signals[x / 2] : 128;
    });
    return Convert(greys, ToneMapping(size, from, peak_nits));
  }

  stage::Converter& converter() { return *converter_; }
  stage::Frame Place(const stage::Frame& frame) {
    return on_gpu() ? ToDevice(gpu_queue(), frame) : frame.Share();
  }
  Image Read(const stage::Frame& frame) {
    return ImageOf(on_gpu() ? ToHost(gpu_queue(), frame) : frame.Share());
  }

 private:
  std::unique_ptr<stage::Converter> converter_;
};

INSTANTIATE_TEST_SUITE_P(Both, Kernels, testing::Bool(),
                         [](const auto& test) { return test.param ? "Cuda" : "Software"; });

TEST(SoftwareConverter, ThreadsChangeNoPixel) {
  constexpr plan::Size kLarge{960, 540};
  for (const AVPixelFormat from : {AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV422P10}) {
    const stage::Frame frame = Paint(from, kLarge, NoisyWaves());
    for (const AVPixelFormat to : {AV_PIX_FMT_YUV420P, AV_PIX_FMT_P010}) {
      for (const plan::Size size :
           {plan::Size{640, 360}, plan::Size{126, 70}, plan::Size{1024, 578}, plan::Size{2, 2}}) {
        const auto scaled = [&](int cores) {
          return ImageOf(Must(
              software::MakeSoftwareConverter(cores)->Convert(frame, Scaling(kLarge, size, to))));
        };
        EXPECT_EQ(Compare(scaled(1), scaled(16)).greatest, 0) << size.width;
      }
    }
  }
}

TEST_P(Kernels, ScalesEveryFormatUpAndDown) {
  for (const AVPixelFormat from :
       {AV_PIX_FMT_NV12, AV_PIX_FMT_P010, AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV420P10,
        AV_PIX_FMT_YUV422P, AV_PIX_FMT_YUV422P10, AV_PIX_FMT_YUV440P, AV_PIX_FMT_YUV444P,
        AV_PIX_FMT_YUV444P12, AV_PIX_FMT_YUV444P16}) {
    const stage::Frame frame = Paint(from, kKernelTestSize, NoisyWaves());
    for (const AVPixelFormat to :
         {AV_PIX_FMT_NV12, AV_PIX_FMT_P010, AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV420P10}) {
      for (const plan::Size size : {plan::Size{38, 26}, plan::Size{130, 86}, kKernelTestSize}) {
        SCOPED_TRACE(testing::Message() << av_get_pix_fmt_name(from) << " to "
                                        << av_get_pix_fmt_name(to) << ", width " << size.width);
        ExpectLikeReference(frame, Scaling(kKernelTestSize, size, to));
      }
    }
  }
}

TEST_P(Kernels, ScalesOneAxisAloneAndByLargeFactors) {
  const stage::Frame frame = Paint(AV_PIX_FMT_YUV420P, kKernelTestSize, NoisyWaves());
  for (const plan::Size size : {plan::Size{96, 30}, plan::Size{50, 64}, plan::Size{200, 20},
                                plan::Size{8, 8}, plan::Size{400, 260}}) {
    SCOPED_TRACE(testing::Message() << size.width << "x" << size.height);
    ExpectLikeReference(frame, Scaling(kKernelTestSize, size));
  }
}

TEST_P(Kernels, ScalesOddSizes) {
  for (const AVPixelFormat format : {AV_PIX_FMT_NV12, AV_PIX_FMT_YUV422P10, AV_PIX_FMT_YUV444P}) {
    const plan::Size odd{97, 63};
    const stage::Frame frame = Paint(format, odd, on_gpu() ? NoisyWaves() : Waves());
    for (const plan::Size size : {plan::Size{48, 32}, plan::Size{120, 80}}) {
      SCOPED_TRACE(testing::Message() << av_get_pix_fmt_name(format) << ", width " << size.width);
      // swscale squeezes the last half of a chroma sample into the picture.
      ExpectLikeReference(frame, Scaling(odd, size), on_gpu() ? 0 : 2);
    }
  }
}

TEST_P(Kernels, ScalesPicturesSmallerThanTheFilter) {
  for (const plan::Size tiny : {plan::Size{2, 2}, plan::Size{4, 6}, plan::Size{1, 1}}) {
    const auto flat = [](int plane, int, int) { return 60 + 50 * plane; };
    const Image scaled = Convert(Paint(AV_PIX_FMT_YUV420P, tiny, flat), Scaling(tiny, {16, 16}));
    EXPECT_EQ(Compare(scaled, ImageOf(Paint(AV_PIX_FMT_YUV420P, {16, 16}, flat))).greatest, 0);
  }
}

TEST_P(Kernels, ShrinkingDoesNotAlias) {
  // Stripes too fine for the output. Picking samples, or an unwidened filter, would keep them.
  const plan::Size from{256, 256};
  const stage::Frame stripes = Paint(AV_PIX_FMT_YUV420P, from, [](int, int x, int y) {
    return 128 + 50 * std::sin(1.9 * x) + 50 * std::sin(2.3 * y);
  });
  const Image shrunk = Convert(stripes, Scaling(from, {64, 64}));
  for (const Grid& plane : shrunk.planes) {
    double strongest = 0;
    for (int y = 3; y < plane.height - 3; ++y) {
      for (int x = 3; x < plane.width - 3; ++x) {
        strongest = std::max(strongest, std::abs(plane(x, y) - 128));
      }
    }
    EXPECT_LE(strongest, 1);
  }
}

TEST_P(Kernels, RingingClipsInsteadOfWrapping) {
  const stage::Frame edge = Paint(AV_PIX_FMT_YUV420P10, kKernelTestSize,
                                  [](int, int x, int) { return x < 24 ? 0 : 256; });
  const Grid luma = Convert(edge, Scaling(kKernelTestSize, {192, 128}, AV_PIX_FMT_P010)).planes[0];
  for (int x = 0; x < luma.width; ++x) EXPECT_EQ(luma(x, 60) > 128, x >= 48) << x;
}

TEST_P(Kernels, TurnsAndCropsWithoutChangingASample) {
  // Only a GPU's engines make and take interleaved chroma.
  for (const AVPixelFormat format : {on_gpu() ? AV_PIX_FMT_NV12 : AV_PIX_FMT_YUV420P,
                                     on_gpu() ? AV_PIX_FMT_P010 : AV_PIX_FMT_YUV420P10}) {
    const stage::Frame frame = Paint(format, kKernelTestSize, NoisyWaves());
    for (int bits = 0; bits < 8; ++bits) {
      const plan::Orientation orientation{(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0};
      for (const plan::Rect crop : {plan::Rect::Of(kKernelTestSize), plan::Rect{10, 6, 50, 38}}) {
        stage::Conversion conversion =
            Scaling(kKernelTestSize, orientation.Turn(crop.size()), format);
        conversion.layout.source = crop;
        conversion.layout.orientation = orientation;
        const Image expected = ReferenceConvert(ImageOf(frame), conversion);
        EXPECT_LT(Compare(Convert(frame, conversion), expected).greatest, 1e-6)
            << av_get_pix_fmt_name(format) << ", orientation " << bits << ", from x=" << crop.x;
      }
    }
  }
}

TEST_P(Kernels, AClockwiseTurnTakesTheTopLeftCornerToTheTopRight) {
  const stage::Frame frame = Paint(AV_PIX_FMT_YUV420P, kKernelTestSize,
                                   [](int, int x, int y) { return x == 0 && y == 0 ? 200 : 50; });
  stage::Conversion conversion = Scaling(kKernelTestSize, {64, 96});
  conversion.layout.orientation = {.transpose = true, .flip_x = true};
  ASSERT_EQ(conversion.layout.orientation.ClockwiseDegrees(), 90);
  EXPECT_EQ(Convert(frame, conversion).planes[0](63, 0), 200);
}

TEST_P(Kernels, CropsScalesTurnsAndAddsBarsAtOnce) {
  for (const AVPixelFormat format : {AV_PIX_FMT_NV12, AV_PIX_FMT_YUV420P10}) {
    const stage::Frame frame = Paint(AV_PIX_FMT_YUV422P, kKernelTestSize, NoisyWaves());
    for (int bits = 0; bits < 8; ++bits) {
      for (const plan::Rect place : {plan::Rect{14, 0, 42, 50}, plan::Rect{0, 8, 70, 34}}) {
        SCOPED_TRACE(testing::Message() << "orientation " << bits << ", to x=" << place.x);
        stage::Conversion conversion = Scaling(kKernelTestSize, {70, 50}, format);
        conversion.layout = {{6, 4, 80, 56}, place, {(bits & 1) != 0, (bits & 2) != 0, bits >= 4}};
        ExpectLikeReference(frame, conversion);
      }
    }
  }
}

TEST_P(Kernels, ConvertsRangesAndMatrices) {
  plan::Color full_601 = kBt601;
  plan::Color full_709 = plan::kBt709;
  full_601.full_range = full_709.full_range = true;
  const plan::Color bt2020{AVCOL_PRI_BT2020, AVCOL_TRC_BT2020_10, AVCOL_SPC_BT2020_NCL};
  for (const auto& [from, to] : {std::pair{full_709, plan::kBt709},
                                 {full_601, plan::kBt709},
                                 {kBt601, plan::kBt709},
                                 {plan::kBt709, kBt601},
                                 {bt2020, plan::kBt709}}) {
    for (const AVPixelFormat format : {AV_PIX_FMT_NV12, AV_PIX_FMT_P010, AV_PIX_FMT_YUV420P}) {
      for (const plan::Size size : {kKernelTestSize, plan::Size{60, 40}}) {
        SCOPED_TRACE(testing::Message()
                     << "matrix " << from.matrix << ", full " << from.full_range << ", "
                     << av_get_pix_fmt_name(format) << " " << size.width);
        const stage::Frame frame = Paint(format, kKernelTestSize, NoisyWaves());
        stage::Conversion conversion = Scaling(kKernelTestSize, size, format);
        conversion.color = {from, to, frame.picture().BitDepth()};
        ExpectLikeReference(frame, conversion);
      }
    }
  }
}

TEST_P(Kernels, MakesFullRangeWithBlackBarsForAJpeg) {
  stage::Conversion conversion = Scaling(kKernelTestSize, {48, 48});
  conversion.layout.target = {0, 8, 48, 32};
  conversion.color.to = kBt601;
  conversion.color.to.full_range = true;
  ExpectLikeReference(Paint(AV_PIX_FMT_YUV420P, kKernelTestSize, NoisyWaves()), conversion);
}

TEST_P(Kernels, FullRangeEndsBecomeBlackAndWhite) {
  for (const AVPixelFormat format : {AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV420P10}) {
    const auto halves = [&](double black, double white) {
      return Paint(format, kKernelTestSize, [=](int plane, int x, int) {
        return plane > 0 ? 128 : x < 48 ? black : white;
      });
    };
    const stage::Frame frame = halves(0, 256);
    stage::Conversion conversion = Scaling(kKernelTestSize, kKernelTestSize, format);
    conversion.color.from.full_range = true;
    conversion.color.source_depth = frame.picture().BitDepth();
    EXPECT_EQ(Compare(Convert(frame, conversion), ImageOf(halves(16, 235))).greatest, 0);
  }
}

TEST_P(Kernels, ToneMapsLikeBt2390) {
  // Every brightness, under colours that reach well beyond BT.709's gamut.
  const stage::Frame frame = Paint(AV_PIX_FMT_P010, kKernelTestSize, [](int plane, int x, int y) {
    return plane == 0 ? 16 + 219.0 * x / 95 : 128 + y * std::sin(0.9 * y + 1.6 * plane);
  });
  plan::Color p3 = kPq;
  p3.primaries = AVCOL_PRI_SMPTE432;
  for (const auto& [from, peak_nits] :
       {std::pair{kPq, 400}, {kPq, 1000}, {kPq, 4000}, {kPq, 10000}, {p3, 1000}, {kHlg, 1000}}) {
    SCOPED_TRACE(testing::Message() << "transfer " << from.transfer << ", peak " << peak_nits);
    // At the gamut's edge, SDR's gamma magnifies the last digit of a table.
    ExpectLikeReference(frame, ToneMapping(kKernelTestSize, from, peak_nits), 1);
  }
}

TEST_P(Kernels, ToneMapsAPortraitClipInOneGo) {
  stage::Conversion conversion = ToneMapping({48, 48}, kHlg, 1000);
  conversion.format = AV_PIX_FMT_NV12;
  conversion.layout = {
      plan::Rect::Of(kKernelTestSize), {8, 0, 32, 48}, {.transpose = true, .flip_x = true}};
  ExpectLikeReference(Paint(AV_PIX_FMT_P010, kKernelTestSize, Waves()), conversion, 1);
}

TEST_P(Kernels, ToneMappingKeepsShadowsAndEndsAtWhite) {
  const Grid luma =
      ToneMapGreys({0, PqOfNits(20.3), PqOfNits(1000), PqOfNits(4000)}, kPq, 1000).planes[0];
  EXPECT_EQ(luma(0, 0), 16);
  EXPECT_NEAR(luma(2, 0), 16 + 219 * std::pow(0.1, 1 / 2.4), 1);
  EXPECT_EQ(luma(4, 0), 235);
  EXPECT_EQ(luma(6, 0), 235);
}

TEST_P(Kernels, PqAndHlgAgreeOnTheReferenceLevels) {
  // ITU-R BT.2408: a grey card is 38% in both, and white is 58% in PQ and 75% in HLG.
  const Image pq = ToneMapGreys({0.38, 0.38, 0.58, 0.58}, kPq, 1000);
  EXPECT_LE(Compare(pq, ToneMapGreys({0.38, 0.38, 0.75, 0.75}, kHlg, 1000)).greatest, 1);
}

TEST_P(Kernels, ToneMappedGreysStayGreyAndInOrder) {
  std::vector<double> ramp(200);
  for (size_t i = 0; i < ramp.size(); ++i) ramp[i] = static_cast<double>(i) / 199;
  for (const plan::Color& from : {kPq, kHlg}) {
    const auto [luma, cb, cr] = ToneMapGreys(ramp, from, 1000).planes;
    EXPECT_TRUE(std::is_sorted(luma.values.begin(), luma.values.begin() + luma.width));
    EXPECT_EQ(cb.values, std::vector<double>(cb.values.size(), 128));
    EXPECT_EQ(cr.values, cb.values);
  }
}

TEST_P(Kernels, DeinterlacesLikeTheReference) {
  for (const AVPixelFormat format : {AV_PIX_FMT_NV12, AV_PIX_FMT_P010, AV_PIX_FMT_YUV422P10}) {
    for (const plan::Size size : {kKernelTestSize, plan::Size{51, 37}}) {
      const stage::Frame previous = Interlace(NoisyWaves, 0, format, size);
      stage::Frame current = Interlace(NoisyWaves, 1, format, size);
      const stage::Frame next = Interlace(NoisyWaves, 2, format, size);
      for (int bits = 0; bits < 4; ++bits) {
        const bool top_first = current.info().top_field_first = (bits & 1) != 0;
        const bool second = bits >= 2;
        const Image expected = ReferenceDeinterlace(ImageOf(previous), ImageOf(current),
                                                    ImageOf(next), top_first, second);
        EXPECT_LE(Compare(Deinterlace(previous, current, next, second), expected).greatest,
                  format == AV_PIX_FMT_NV12 ? 0.51 : 0.135)
            << av_get_pix_fmt_name(format) << ", width " << size.width << ", field " << bits;
      }
    }
  }
}

TEST_P(Kernels, DeinterlacingLeavesAStillPictureExact) {
  for (const AVPixelFormat format : {AV_PIX_FMT_NV12, AV_PIX_FMT_YUV420P10}) {
    const stage::Frame still = Paint(format, kKernelTestSize, NoisyWaves());
    for (const bool second : {false, true}) {
      EXPECT_EQ(Compare(Deinterlace(still, still, still, second), ImageOf(still)).greatest, 0);
    }
  }
}

Painter MovingBar(int time) {
  return [time](int, int x, int) { return x >= 6 * time && x < 6 * time + 10 ? 220 : 40; };
}

TEST_P(Kernels, DeinterlacedMotionDoesNotComb) {
  const stage::Frame woven = Interlace(MovingBar, 1);
  const auto truth = [](int time) {
    return ImageOf(Paint(AV_PIX_FMT_YUV420P, kKernelTestSize, MovingBar(time)));
  };
  ASSERT_EQ(Compare(ImageOf(woven), truth(2)).greatest, 180);
  for (const int field : {0, 1}) {
    const Image whole =
        Deinterlace(Interlace(MovingBar, 0), woven, Interlace(MovingBar, 2), field == 1);
    EXPECT_EQ(Compare(whole, truth(2 + field)).greatest, 0) << "field " << field;
  }
  EXPECT_EQ(Compare(DeinterlaceAlone(woven), truth(2)).greatest, 0);
}

// The formats that encoders take, and how far rounding may move a sample of each.
constexpr std::pair<AVPixelFormat, double> kDrawnFormats[] = {{AV_PIX_FMT_NV12, 0.52},
                                                              {AV_PIX_FMT_YUV420P, 0.52},
                                                              {AV_PIX_FMT_P010, 0.14},
                                                              {AV_PIX_FMT_YUV420P10, 0.14}};

TEST_P(Kernels, BlendsInsideItsRectangleOnly) {
  constexpr plan::Rect kPlace{58, 6, 38, 22};
  // Of 256. The last column is wholly clear.
  const Painter through = [](int, int x, int y) { return x == 37 ? 65535 / 256.0 : 6 * x + y; };
  const Painter tint = [&](int plane, int x, int y) {
    return (60 + 50 * plane) * (1 - through(plane, x, y) * 256 / 65535);
  };
  for (const auto& [format, rounding] : kDrawnFormats) {
    const stage::Frame before = Paint(format, kKernelTestSize, NoisyWaves());
    Image expected = ImageOf(before);
    for (int plane = 0; plane < 3; ++plane) {
      const int step = plane == 0 ? 1 : 2;
      for (int y = 0; y < kPlace.height / step; ++y) {
        for (int x = 0; x < kPlace.width / step; ++x) {
          double& sample = expected.planes[plane](kPlace.x / step + x, kPlace.y / step + y);
          sample = sample * through(plane, x, y) * 256 / 65535 + tint(plane, x, y);
        }
      }
    }
    const stage::Frame frames[] = {Place(Paint(stage::kColorWorkFormat, kPlace.size(), through)),
                                   Place(Paint(stage::kColorWorkFormat, kPlace.size(), tint)),
                                   Place(before)};
    Must(converter().Run(pixel::Blend{frames[0].picture().Components(),
                                      frames[1].picture().Components(),
                                      frames[2].picture().Cropped(kPlace).Components()}));
    EXPECT_LE(Compare(Read(frames[2]), expected).greatest, rounding) << av_get_pix_fmt_name(format);
  }
}

TEST_P(Kernels, DimsTowardsBlackAndCopiesExactly) {
  for (const auto& [format, rounding] : kDrawnFormats) {
    for (const float level : {0.0F, 0.3F, 1.0F}) {
      const stage::Frame source = Place(Paint(format, kKernelTestSize, NoisyWaves()));
      const stage::Frame target = Must(converter().NewFrame(format, kKernelTestSize));
      Must(converter().Run(pixel::Dim{source.picture().Components(), target.picture().Components(),
                                      level, pixel::kBlackLuma}));
      Image expected = Read(source);
      for (int plane = 0; plane < 3; ++plane) {
        const double black = plane == 0 ? 16 : 128;
        for (double& sample : expected.planes[plane].values)
          sample = black + (sample - black) * level;
      }
      EXPECT_LE(Compare(Read(target), expected).greatest, level == 1 ? 0 : rounding)
          << av_get_pix_fmt_name(format) << " at " << level;
    }
  }
}

}  // namespace
}  // namespace transcoded::test
