// Times the kernels on 1080p pictures, on the first GPU. A time is that of one picture, with the
// GPU's queue kept full.

#include <benchmark/benchmark.h>

#include <cstdio>

#include "codec/chain/deinterlacer.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/pixel/fill.h"
#include "tests/unit/codec/image.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

constexpr plan::Size k1080p{1920, 1080};
constexpr int kPicturesPerWait = 32;
constexpr plan::Color kPq{AVCOL_PRI_BT2020, AVCOL_TRC_SMPTE2084, AVCOL_SPC_BT2020_NCL};
constexpr plan::Color kHlg{AVCOL_PRI_BT2020, AVCOL_TRC_ARIB_STD_B67, AVCOL_SPC_BT2020_NCL};
constexpr plan::Color kFullRange601{AVCOL_PRI_BT709, AVCOL_TRC_BT709, AVCOL_SPC_SMPTE170M, true};

nvidia::GpuQueue* gpu_queue = nullptr;

stage::Frame Source(AVPixelFormat format, int time = 0) {
  return ToDevice(*gpu_queue, Paint(format, k1080p, NoisyWaves(time)));
}

template <class Queue>
void Time(benchmark::State& state, Queue queue) {
  // The first call builds tables and takes memory.
  queue();
  Must(gpu_queue->WaitForAll());
  while (state.KeepRunningBatch(kPicturesPerWait)) {
    for (int i = 0; i < kPicturesPerWait; ++i) queue();
    Must(gpu_queue->WaitForAll());
  }
  state.SetItemsProcessed(state.iterations());
}

void Convert(benchmark::State& state, AVPixelFormat from, plan::Size size, AVPixelFormat to,
             plan::Color color, plan::Orientation orientation) {
  const stage::Frame source = Source(from);
  const stage::Conversion conversion{{plan::Rect::Of(k1080p), plan::Rect::Of(size), orientation},
                                     size,
                                     to,
                                     {color, plan::kBt709, source.picture().BitDepth(), 1000}};
  const auto converter = nvidia::MakeCudaConverter(*gpu_queue);
  Time(state, [&] { Must(converter->Convert(source, conversion)); });
}

void Deinterlace(benchmark::State& state) {
  const stage::Frame frames[] = {Source(AV_PIX_FMT_NV12, 0), Source(AV_PIX_FMT_NV12, 1),
                                 Source(AV_PIX_FMT_NV12, 2)};
  const auto converter = nvidia::MakeCudaConverter(*gpu_queue);
  Time(state,
       [&] { Must(chain::DeinterlaceField(*converter, {&frames[0], &frames[1], &frames[2]})); });
}

void Fill(benchmark::State& state) {
  const stage::Frame frame = Source(AV_PIX_FMT_NV12);
  const pixel::Fill fill{frame.picture().Components()};
  Time(state, [&] { Must(gpu_queue->Launch(fill, fill.target.plane[0])); });
}

template <class... Arguments>
void Add(Arguments... arguments) {
  benchmark::RegisterBenchmark(arguments...)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

void AddConversion(const char* name, AVPixelFormat from, plan::Size size, AVPixelFormat to,
                   plan::Color color = plan::kBt709, plan::Orientation orientation = {}) {
  Add(name, Convert, from, size, to, color, orientation);
}

void AddAll() {
  constexpr AVPixelFormat kNv12 = AV_PIX_FMT_NV12;
  constexpr AVPixelFormat kP010 = AV_PIX_FMT_P010;
  constexpr plan::Orientation kQuarterTurn{.transpose = true, .flip_x = true};
  AddConversion("scale_to_360p", kNv12, {640, 360}, kNv12);
  AddConversion("scale_to_720p", kNv12, {1280, 720}, kNv12);
  AddConversion("scale_to_720p_10_bit", kP010, {1280, 720}, kP010);
  AddConversion("scale_to_2160p", kNv12, {3840, 2160}, kNv12);
  AddConversion("nv12_to_planar", kNv12, k1080p, AV_PIX_FMT_YUV420P);
  AddConversion("422_to_nv12", AV_PIX_FMT_YUV422P10, k1080p, kNv12);
  AddConversion("mirror", kNv12, k1080p, kNv12, plan::kBt709, {.flip_x = true});
  AddConversion("quarter_turn", kNv12, {1080, 1920}, kNv12, plan::kBt709, kQuarterTurn);
  AddConversion("range_and_matrix", kNv12, k1080p, kNv12, kFullRange601);
  AddConversion("tone_map_pq", kP010, k1080p, kNv12, kPq);
  AddConversion("tone_map_pq_to_360p", kP010, {640, 360}, kNv12, kPq);
  AddConversion("tone_map_hlg_and_turn", kP010, {1080, 1920}, kNv12, kHlg, kQuarterTurn);
  Add("deinterlace", Deinterlace);
  Add("fill", Fill);
}

absl::Status RunOnFirstGpu() {
  ASSIGN_OR_RETURN(const std::vector<nvidia::GpuIdentity> gpus, nvidia::ListCudaGpus());
  if (gpus.empty()) return Error(kDeviceUnavailable, "there is no GPU");
  ASSIGN_OR_RETURN(const auto gpu, nvidia::CudaGpu::Open(gpus[0].uuid));
  ASSIGN_OR_RETURN(const auto opened, nvidia::GpuQueue::Open(*gpu));
  gpu_queue = opened.get();
  benchmark::AddCustomContext("gpu", gpus[0].name + ", " + gpus[0].uuid);
  AddAll();
  benchmark::RunSpecifiedBenchmarks();
  return absl::OkStatus();
}

}  // namespace
}  // namespace transcoded::test

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const absl::Status status = transcoded::test::RunOnFirstGpu();
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
