#include "codec/h264/picture_coder.h"

#include <atomic>
#include <bit>
#include <cmath>

#include "codec/h264/kernels/code_rows.h"
#include "codec/h264/kernels/deblock.h"
#include "codec/h264/kernels/interpolate.h"
#include "codec/h264/kernels/motion_search.h"
#include "codec/h264/launch.h"
#include "codec/h264/slice_writer.h"

namespace transcoded::h264 {
namespace {

using Kind = nvidia::GpuBuffer::Kind;

// Buffers pass from task to task, so this tells a result from whatever one of them held before.
uint32_t NextSerial() {
  static std::atomic<uint32_t> last = 0;
  return ++last;
}

}  // namespace

PictureCoder::PictureCoder(nvidia::GpuQueue& task_queue, const plan::EncoderSettings& settings,
                           const StreamFormat& format, ReconstructionSink on_reconstruction)
    : task_queue_(task_queue),
      settings_(settings),
      format_(format),
      on_reconstruction_(std::move(on_reconstruction)),
      expected_blocks_(std::bit_ceil(size_t{4} * format.grid.count())) {}

PictureCoder::~PictureCoder() { Abandon().IgnoreError(); }

absl::Status PictureCoder::Open() {
  ASSIGN_OR_RETURN(gpu_queue_, nvidia::GpuQueue::Open(task_queue_.gpu()));
  ASSIGN_OR_RETURN(analysed_, task_queue_.NewEvent());
  return absl::OkStatus();
}

absl::Status PictureCoder::Abandon() {
  const absl::Status waited = rounds_.empty() ? absl::OkStatus() : gpu_queue_->WaitForAll();
  rounds_.clear();
  return waited;
}

absl::StatusOr<CodingJob> PictureCoder::JobFor(Coding& coding, int propagation_strength) {
  Picture& picture = *coding.picture;
  const Grid grid = format_.grid;
  ASSIGN_OR_RETURN(coding.working_memory,
                   gpu_queue_->Allocate(Kind::kDevice, WorkingPicture{nullptr, grid}.bytes()));
  if (picture.is_reference() && !picture.reference_memory) {
    ASSIGN_OR_RETURN(picture.reference_memory,
                     gpu_queue_->Allocate(Kind::kDevice, ReferencePicture{nullptr, grid}.bytes()));
  }
  CodingJob job{.source = picture.source,
                .working = {BaseOf(coding.working_memory), grid},
                .result = {BaseOf(picture.reference_memory), grid},
                .serial = coding.serial,
                .qp = static_cast<int>(std::lround(*picture.qp * kQpUnit)),
                .propagation_strength = propagation_strength,
                .vertical_range = format_.vertical_range,
                .transform_8x8 = settings_.profile == plan::Profile::kHigh};
  for (const PicturePtr& reference : picture.references) {
    job.references[job.reference_count++] = {BaseOf(reference->reference_memory), grid};
  }
  // A kernel may load from the later list before it knows that it has no use for it.
  if (job.reference_count == 1) job.references[1] = job.references[0];
  return job;
}

absl::Status PictureCoder::StartRound(const std::vector<PicturePtr>& pictures,
                                      int propagation_strength) {
  Round& round = rounds_.emplace_back();
  ASSIGN_OR_RETURN(round.done, gpu_queue_->NewEvent());
  std::vector<CodingJob> jobs;
  for (const PicturePtr& picture : pictures) {
    round.codings.push_back({picture, NextSerial()});
    ASSIGN_OR_RETURN(jobs.emplace_back(), JobFor(round.codings.back(), propagation_strength));
  }
  RETURN_IF_ERROR(task_queue_.Mark(analysed_));
  RETURN_IF_ERROR(gpu_queue_->Follow(analysed_));
  RETURN_IF_ERROR(Launch<MotionSearch>(*gpu_queue_, format_.grid, jobs));
  RETURN_IF_ERROR(Launch<CodeRows>(*gpu_queue_, format_.grid, jobs));
  RETURN_IF_ERROR(Launch<Deblock>(*gpu_queue_, format_.grid, jobs));
  std::erase_if(jobs, [](const CodingJob& job) { return job.result.base == nullptr; });
  RETURN_IF_ERROR(Launch<Interpolate>(*gpu_queue_, format_.grid, jobs));
  for (Coding& coding : round.codings)
    RETURN_IF_ERROR(Fetch(*gpu_queue_, coding, expected_blocks_));
  return gpu_queue_->Mark(round.done);
}

absl::Status PictureCoder::Fetch(nvidia::GpuQueue& gpu_queue, Coding& coding, size_t level_blocks) {
  const CodedPicture coded = WorkingPicture{BaseOf(coding.working_memory), format_.grid}.coded();
  coding.fetched_blocks = std::min(level_blocks, coded.most_level_blocks());
  const size_t bytes = coded.BytesWith(coding.fetched_blocks);
  ASSIGN_OR_RETURN(coding.host_memory, gpu_queue_->Allocate(Kind::kPinned, bytes));
  return gpu_queue.Download(reinterpret_cast<uint64_t>(coded.base), BaseOf(coding.host_memory),
                            bytes);
}

absl::StatusOr<std::vector<PicturePtr>> PictureCoder::FinishRound() {
  RETURN_IF_ERROR(gpu_queue_->Wait(rounds_.front().done));
  std::vector<PicturePtr> pictures;
  for (Coding& coding : rounds_.front().codings) {
    RETURN_IF_ERROR(Finish(coding));
    pictures.push_back(coding.picture);
  }
  rounds_.pop_front();
  return pictures;
}

absl::Status PictureCoder::Finish(Coding& coding) {
  const auto coded = [&] { return CodedPicture{BaseOf(coding.host_memory), format_.grid}; };
  const CodedSummary summary = coded().summary();
  const auto rows = static_cast<uint32_t>(format_.grid.rows);
  if (summary.serial != coding.serial || summary.finished_rows[kCodingPass] != rows ||
      summary.finished_rows[kDeblockingPass] != rows ||
      summary.level_blocks > coded().most_level_blocks()) {
    return Error(kDeviceError, "the CUDA encoder did not finish a picture");
  }
  Picture& picture = *coding.picture;
  if (summary.level_blocks > coding.fetched_blocks) {
    const size_t blocks = std::bit_ceil(summary.level_blocks);
    if (picture.kind != PictureKind::kIdr) expected_blocks_ = std::max(expected_blocks_, blocks);
    // Our own queue is busy with the next round.
    RETURN_IF_ERROR(Fetch(task_queue_, coding, blocks));
    RETURN_IF_ERROR(task_queue_.WaitForAll());
  }
  ASSIGN_OR_RETURN(picture.bytes,
                   WriteSlice(picture, coded(), settings_.profile == plan::Profile::kHigh));
  return on_reconstruction_ ? PassOnReconstruction(coding) : absl::OkStatus();
}

absl::Status PictureCoder::PassOnReconstruction(const Coding& coding) {
  std::vector<Samples> macroblocks(format_.grid.count());
  RETURN_IF_ERROR(task_queue_.Download(coding.working_memory->address(), macroblocks.data(),
                                       macroblocks.size() * sizeof(Samples)));
  RETURN_IF_ERROR(task_queue_.WaitForAll());
  std::vector<uint8_t> planes;
  for (int plane = 0; plane < 3; ++plane) {
    const int side = SideOf(plane);
    for (int y = 0; y < settings_.size.height * side / 16; ++y) {
      for (int x = 0; x < settings_.size.width * side / 16; ++x) {
        planes.push_back(
            macroblocks[format_.grid.IndexOf(x / side, y / side)].At(plane, x % side, y % side));
      }
    }
  }
  on_reconstruction_(coding.picture->pts, std::move(planes));
  return absl::OkStatus();
}

}  // namespace transcoded::h264
