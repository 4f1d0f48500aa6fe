#include "tests/driver/nvdec_client.h"

namespace transcoded::driver_test {
namespace {

CUVIDDECODECREATEINFO CreateInfo(const CUVIDEOFORMAT& format) {
  constexpr cudaVideoSurfaceFormat kFormats[2][2] = {
      {cudaVideoSurfaceFormat_NV12, cudaVideoSurfaceFormat_P016},
      {cudaVideoSurfaceFormat_YUV444, cudaVideoSurfaceFormat_YUV444_16Bit}};
  const auto& area = format.display_area;
  CUVIDDECODECREATEINFO info = {};
  info.CodecType = format.codec;
  info.ChromaFormat = format.chroma_format;
  info.bitDepthMinus8 = format.bit_depth_luma_minus8;
  info.OutputFormat =
      kFormats[format.chroma_format == cudaVideoChromaFormat_444][info.bitDepthMinus8 > 0];
  // For MPEG-1 and MPEG-2 the parser does not round the width up, and the decoder needs it to be.
  const bool mpeg = format.codec <= cudaVideoCodec_MPEG2;
  info.ulWidth = info.ulMaxWidth = mpeg ? (format.coded_width + 15) & ~15U : format.coded_width;
  info.ulHeight = info.ulMaxHeight = format.coded_height;
  info.ulNumDecodeSurfaces = format.min_num_decode_surfaces + 4;
  info.ulNumOutputSurfaces = 2;
  info.ulCreationFlags = cudaVideoCreate_PreferCUVID;
  info.ulTargetWidth = (area.right - area.left + 1) & ~1;
  info.ulTargetHeight = (area.bottom - area.top + 1) & ~1;
  info.display_area.left = area.left;
  info.display_area.top = area.top;
  info.display_area.right = area.left + info.ulTargetWidth;
  info.display_area.bottom = area.top + info.ulTargetHeight;
  return info;
}

}  // namespace

NvdecClient::~NvdecClient() {
  if (parser_ != nullptr) EXPECT_DRIVER_OK(cuvidDestroyVideoParser(parser_));
  if (decoder != nullptr) EXPECT_DRIVER_OK(cuvidDestroyDecoder(decoder));
}

void NvdecClient::Start(cudaVideoCodec codec, unsigned display_delay) {
  if (parser_ != nullptr) EXPECT_DRIVER_OK(cuvidDestroyVideoParser(parser_));
  callbacks.clear();
  formats.clear();
  displayed.clear();
  images.clear();
  statuses.clear();
  CUVIDPARSERPARAMS params = {};
  params.CodecType = codec;
  params.ulMaxNumDecodeSurfaces = 1;
  params.ulMaxDisplayDelay = display_delay;
  params.pUserData = this;
  params.pfnSequenceCallback = [](void* self, CUVIDEOFORMAT* format) {
    return static_cast<NvdecClient*>(self)->OnSequence(*format);
  };
  params.pfnDecodePicture = [](void* self, CUVIDPICPARAMS* picture) -> int {
    auto& client = *static_cast<NvdecClient*>(self);
    client.callbacks += 'd';
    // For MPEG-1 and MPEG-2 the parser rounds this down.
    if (client.info_.CodecType <= cudaVideoCodec_MPEG2)
      picture->PicWidthInMbs = client.info_.ulWidth / 16;
    return client.decoder != nullptr && cuvidDecodePicture(client.decoder, picture) == 0;
  };
  params.pfnDisplayPicture = [](void* self, CUVIDPARSERDISPINFO* info) {
    return static_cast<NvdecClient*>(self)->OnDisplay(*info);
  };
  EXPECT_DRIVER_OK(cuvidCreateVideoParser(&parser_, &params));
}

int NvdecClient::Feed(const Packet& packet, unsigned flags) {
  CUVIDSOURCEDATAPACKET data = {CUVID_PKT_TIMESTAMP | flags, packet.bytes.size(),
                                packet.bytes.data(), packet.timestamp};
  return cuvidParseVideoData(parser_, &data);
}

int NvdecClient::Finish() {
  CUVIDSOURCEDATAPACKET end = {CUVID_PKT_ENDOFSTREAM};
  return cuvidParseVideoData(parser_, &end);
}

int NvdecClient::Play(cudaVideoCodec codec, const std::vector<Packet>& packets) {
  Start(codec);
  for (const Packet& packet : packets) {
    if (const int result = Feed(packet)) return result;
  }
  return Finish();
}

int NvdecClient::OnSequence(const CUVIDEOFORMAT& format) {
  callbacks += 'S';
  formats.push_back(format);
  CUVIDDECODECREATEINFO info = CreateInfo(format);
  if (adjust) adjust(info);
  if (decoder == nullptr) {
    if (cuvidCreateDecoder(&decoder, &info) != 0) return 0;
    info_ = info;
  } else if (reconfigure) {
    CUVIDRECONFIGUREDECODERINFO change = {};
    change.ulWidth = info.ulWidth;
    change.ulHeight = info.ulHeight;
    change.ulTargetWidth = info.ulTargetWidth;
    change.ulTargetHeight = info.ulTargetHeight;
    change.ulNumDecodeSurfaces = info.ulNumDecodeSurfaces;
    const auto& area = info.display_area;
    change.display_area = {area.left, area.top, area.right, area.bottom};
    if (cuvidReconfigureDecoder(decoder, &change) != 0) return 0;
    info_ = info;
  }
  return info_.ulNumDecodeSurfaces;
}

int NvdecClient::OnDisplay(const CUVIDPARSERDISPINFO& info) {
  callbacks += 'o';
  displayed.push_back(info);
  if (decoder == nullptr) return 0;
  if (on_display) return on_display(info);
  CUVIDPROCPARAMS params = {};
  params.progressive_frame = info.progressive_frame;
  params.top_field_first = info.top_field_first;
  params.output_stream = stream_;
  CUDA_MEMCPY2D copy = {};
  unsigned pitch = 0;
  if (!EXPECT_DRIVER_OK(
          cuvidMapVideoFrame64(decoder, info.picture_index, &copy.srcDevice, &pitch, &params))) {
    return 0;
  }
  CUVIDGETDECODESTATUS status = {};
  const int result = cuvidGetDecodeStatus(decoder, info.picture_index, &status);
  statuses.push_back(result != 0 ? result : static_cast<int>(status.decodeStatus));

  Image& image = images.emplace_back();
  image.width = info_.ulTargetWidth;
  image.height = info_.ulTargetHeight;
  image.sample_bytes = info_.bitDepthMinus8 > 0 ? 2 : 1;
  image.timestamp = info.timestamp;
  copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcPitch = pitch;
  copy.dstMemoryType = CU_MEMORYTYPE_HOST;
  copy.dstPitch = copy.WidthInBytes = image.width * image.sample_bytes;
  copy.Height = image.height * 3 / (info_.ChromaFormat == cudaVideoChromaFormat_444 ? 1 : 2);
  image.bytes.resize(copy.dstPitch * copy.Height);
  copy.dstHost = image.bytes.data();
  EXPECT_DRIVER_OK(cuMemcpy2DAsync(&copy, stream_));
  EXPECT_DRIVER_OK(cuStreamSynchronize(stream_));
  return EXPECT_DRIVER_OK(cuvidUnmapVideoFrame64(decoder, copy.srcDevice));
}

CUVIDDECODECAPS DecoderCaps(cudaVideoCodec codec, cudaVideoChromaFormat chroma, int depth) {
  CUVIDDECODECAPS caps = {codec, chroma, static_cast<unsigned>(depth - 8)};
  EXPECT_DRIVER_OK(cuvidGetDecoderCaps(&caps));
  return caps;
}

}  // namespace transcoded::driver_test
