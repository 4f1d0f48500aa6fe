#include "tests/sim_driver/nvenc/session.h"

#include <algorithm>

#include "tests/sim_driver/nvenc/capabilities.h"

namespace transcoded::sim {
namespace {

// The outputs of this thread's sessions that have been submitted and not yet locked.
thread_local int64_t unlocked_outputs = 0;

bool HasSameStructure(const EncoderConfig& a, const EncoderConfig& b) {
  return a.codec == b.codec && a.gop_length == b.gop_length && a.idr_period == b.idr_period &&
         a.b_frames == b.b_frames && a.input_depth == b.input_depth &&
         a.output_depth == b.output_depth && a.max_size == b.max_size;
}

// Reference pictures, and those that lookahead holds.
int64_t WorkingBytes(const EncoderConfig& config) {
  const int64_t picture = int64_t{config.max_size.width} * config.max_size.height * 3 / 2;
  return picture * (config.output_depth == 8 ? 1 : 2) * (4 + config.b_frames + config.lookahead);
}

}  // namespace

NVENCSTATUS Session::Reject(std::string_view rule, std::string_view detail) const {
  return Refuse(NV_ENC_ERR_INVALID_PARAM, context->gpu, rule, detail);
}

void Session::LogConfig(const char* event) const {
  LogEvent(event, context->gpu,
           {{"codec", CodecName(config_.codec)},    {"width", config_.size.width},
            {"height", config_.size.height},        {"preset", config_.preset},
            {"b_frames", config_.b_frames},         {"lookahead", config_.lookahead},
            {"low_latency", config_.low_latency},   {"level", config_.level},
            {"high_tier", config_.high_tier},       {"references", config_.references},
            {"b_references", config_.b_references}, {"spatial_aq", config_.spatial_aq},
            {"temporal_aq", config_.temporal_aq},   {"aq_strength", config_.aq_strength},
            {"multipass", config_.multipass},       {"rate_control", config_.rate_control},
            {"quality", config_.quality},           {"bitrate", config_.bitrate},
            {"max_bitrate", config_.max_bitrate},   {"buffer_bits", config_.buffer_bits},
            {"bit_depth", config_.output_depth}});
}

Subject Session::subject() const {
  Subject subject = SubjectOf(config_);
  if (was_reset_) subject.traits.emplace_back("reset");
  return subject;
}

NVENCSTATUS Session::Initialize(const NV_ENC_INITIALIZE_PARAMS& params) {
  if (initialized()) return Reject("resource_order", "the session is already initialised");
  SIM_TRY(ReadConfig(context->gpu, params, config_));
  memory_ = Claim::Take(context->gpu, Asset::kMemoryBytes, WorkingBytes(config_));
  if (!memory_) return NV_ENC_ERR_OUT_OF_MEMORY;
  encoder_ = std::make_shared<SoftwareEncoder>(config_);
  LogConfig("nvenc_initialize");
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Session::Reconfigure(const NV_ENC_RECONFIGURE_PARAMS& params) {
  EncoderConfig next;
  SIM_TRY(ReadConfig(context->gpu, params.reInitEncodeParams, next));
  if (!HasSameStructure(next, config_)) {
    return Reject("reconfigure", "the codec, GOP, IDR period, depth and maximum size are fixed");
  }
  if (params.resetEncoder && queue_.held_back() > 0) {
    return Reject("reconfigure", "reset while pictures wait for B-frames or lookahead");
  }
  if (params.resetEncoder || next != config_) {
    queue_.Flush(config_);
    queue_.Restart();
    config_ = next;
    encoder_ = std::make_shared<SoftwareEncoder>(config_);
  }
  if (params.resetEncoder) next_frame_index_ = 0;
  was_reset_ |= params.resetEncoder;
  force_idr_ |= params.forceIDR;
  LogConfig("nvenc_reconfigure");
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Session::SetStreams(const void* input_pointer, const void* output_pointer) {
  const DriverLock lock(DriverMutex());
  for (const void* pointer : {input_pointer, output_pointer}) {
    if (pointer == nullptr || FindResource(pointer)) {
      return Reject("invalid_argument", "this takes pointers to streams");
    }
    if (!FindStream(context, *static_cast<const CUstream*>(pointer))) {
      return NV_ENC_ERR_INVALID_PARAM;
    }
  }
  input_stream_ = *static_cast<const CUstream*>(input_pointer);
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Session::GetHeaders(NV_ENC_SEQUENCE_PARAM_PAYLOAD& params) {
  if (!flushed_ && submitter_ != std::this_thread::get_id()) {
    return Reject("threads", "sequence parameters are read on the submitting thread");
  }
  if (params.spsppsBuffer == nullptr || params.outSPSPPSPayloadSize == nullptr) {
    return Reject("invalid_argument", "a null pointer");
  }
  const Bytes& headers = encoder_->Headers();
  if (headers.size() > params.inBufferSize) return NV_ENC_ERR_NOT_ENOUGH_BUFFER;
  std::ranges::copy(headers, static_cast<uint8_t*>(params.spsppsBuffer));
  *params.outSPSPPSPayloadSize = headers.size();
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Session::CheckPicture(const NV_ENC_PIC_PARAMS& params, const Input& input) const {
  const InputLayout& layout = input.layout;
  if (!input.registration && (input.locked || input.host_bytes.empty())) {
    return Reject("resource_order", "the input buffer is locked, or was never written");
  }
  if (params.bufferFmt != layout.format || layout.depth() != config_.input_depth) {
    return Reject("invalid_argument", "bufferFmt, the input and the configured depth disagree");
  }
  if (params.pictureStruct != NV_ENC_PIC_STRUCT_FRAME) {
    return Reject("invalid_argument", "pictureStruct is not NV_ENC_PIC_STRUCT_FRAME");
  }
  const auto [width, height] = config_.size;
  // inputWidth and inputHeight are not checked: FFmpeg leaves them 0 for registered resources.
  if (layout.size.width < width || layout.size.height < height) {
    return Reject("size_limit", "the input is smaller than " + SizeText(width, height));
  }
  if (config_.needs_frame_index && params.frameIdx != next_frame_index_) {
    return Reject("invalid_argument", "this tuning or lookahead level needs frameIdx to count up");
  }
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Session::ScheduleRead(const Input& input,
                                  const std::shared_ptr<Submission>& submission) {
  AVFrame& frame = *submission->picture.frame;
  if (!input.registration) {
    ReadInput(input.layout, input.host_bytes.data(), frame);
    return NV_ENC_SUCCESS;
  }
  const DriverLock lock(DriverMutex());
  const auto stream = FindStream(context, input_stream_);
  if (!stream) return NV_ENC_ERR_INVALID_PARAM;
  submission->read = stream->Enqueue([submission, from = input.registration](const Work& work) {
    ReadInput(from->layout, from->memory->Touch(work, from->range, Access::kRead),
              *submission->picture.frame);
  });
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Session::Submit(const NV_ENC_PIC_PARAMS& params) {
  if (params.encodePicFlags & NV_ENC_PIC_FLAG_EOS) {
    if (params.inputBuffer != nullptr) return Reject("invalid_argument", "EOS takes no picture");
    queue_.Flush(config_);
    flushed_ = true;
    return NV_ENC_SUCCESS;
  }
  const auto input = buffers_.FindInput(params.inputBuffer);
  const auto output = input ? buffers_.FindOutput(params.outputBitstream) : nullptr;
  if (!output) return NV_ENC_ERR_INVALID_PARAM;
  if (output->state != Output::kIdle) {
    return Reject("resource_order", "the bitstream buffer is locked or already submitted");
  }
  SIM_TRY(CheckPicture(params, *input));

  const auto submission = std::make_shared<Submission>(Submission{
      .picture = {.frame = AllocateFrame(config_),
                  .with_headers = (params.encodePicFlags & NV_ENC_PIC_FLAG_OUTPUT_SPSPPS) != 0,
                  .metadata = ReadMetadata(config_, params)},
      .encoder = encoder_,
      .timestamp = params.inputTimeStamp,
      .duration = params.inputDuration,
      .force_idr = force_idr_ || (params.encodePicFlags & NV_ENC_PIC_FLAG_FORCEIDR)});
  SIM_TRY(ScheduleRead(*input, submission));
  busy_until_ = BookEngine(context->gpu, Engine::kEncoder,
                           EncodeSeconds(GetGpu(context->gpu).card, config_), busy_until_);
  if (unlocked_outputs++ > std::ssize(pending_)) ++overlapped_pictures_;
  pending_.push_back({input, output, busy_until_});
  ++input->unfinished;
  output->state = Output::kSubmitted;
  ++next_frame_index_;
  submitter_ = std::this_thread::get_id();
  flushed_ = force_idr_ = false;
  return queue_.Push(config_, submission) ? NV_ENC_SUCCESS : NV_ENC_ERR_NEED_MORE_INPUT;
}

NVENCSTATUS Session::Lock(NV_ENC_LOCK_BITSTREAM& params) {
  const auto output = buffers_.FindOutput(params.outputBitstream);
  if (!output) return NV_ENC_ERR_INVALID_PARAM;
  if (pending_.empty() || pending_.front().output != output) {
    return Reject("resource_order", "outputs are locked once each, in the order of submission");
  }
  if (params.doNotWait) return Reject("invalid_argument", "on Linux, doNotWait must be 0");
  const std::shared_ptr<Submission> submission = queue_.Pop();
  if (!submission) return Reject("lock_too_early", "it waits for B-frames or lookahead");
  const Pending pending = std::move(pending_.front());
  pending_.pop_front();
  --unlocked_outputs;
  --pending.input->unfinished;
  {
    const DriverLock lock(DriverMutex());
    submission->read.Reach();
  }
  if (StickyError() != CUDA_SUCCESS) return NV_ENC_ERR_GENERIC;
  if (Spoils("garble", context->gpu, subject())) {
    const AVFrame& frame = *submission->picture.frame;
    std::fill_n(frame.data[0], frame.linesize[0] * (frame.height / 2), 0);
  }
  output->bytes = submission->encoder->Encode(submission->picture);
  if (Spoils("lose", context->gpu, subject())) output->bytes.clear();
  output->state = Output::kLocked;
  std::this_thread::sleep_until(pending.ready_at);

  params.bitstreamBufferPtr = output->bytes.data();
  params.bitstreamSizeInBytes = output->bytes.size();
  params.outputTimeStamp = submission->timestamp;
  params.outputDuration = submission->duration;
  params.pictureType = submission->type;
  params.pictureStruct = NV_ENC_PIC_STRUCT_FRAME;
  params.frameIdx = pictures_++;
  params.frameAvgQP = config_.quality;
  params.numSlices = 1;
  return NV_ENC_SUCCESS;
}

void Session::Close() {
  if (!flushed_ && StickyError() == CUDA_SUCCESS) {
    Violation(context->gpu, "no_flush", "destroyed without an end-of-stream picture");
  }
  buffers_.Close();
  LogEvent("nvenc_close", context->gpu,
           {{"pictures", pictures_},
            {"overlapped", overlapped_pictures_},
            {"own_stream", input_stream_ != nullptr}});
}

}  // namespace transcoded::sim
