#include "codec/stage/video_parameters.h"

namespace transcoded::stage {

media::ParametersPtr DescribeVideo(const plan::EncoderSettings& settings, int reorder_delay,
                                   media::Bytes headers) {
  media::ParametersPtr parameters = media::NewParameters();
  parameters->codec_type = AVMEDIA_TYPE_VIDEO;
  parameters->codec_id = avcodec_descriptor_get_by_name(plan::NameOf(settings.codec))->id;
  parameters->format = settings.bit_depth > 8 ? AV_PIX_FMT_YUV420P10 : AV_PIX_FMT_YUV420P;
  parameters->width = settings.size.width;
  parameters->height = settings.size.height;
  parameters->sample_aspect_ratio = settings.pixel_aspect;
  parameters->field_order = AV_FIELD_PROGRESSIVE;
  parameters->color_primaries = settings.color.primaries;
  parameters->color_trc = settings.color.transfer;
  parameters->color_space = settings.color.matrix;
  parameters->color_range = AVCOL_RANGE_MPEG;
  parameters->chroma_location = AVCHROMA_LOC_LEFT;
  parameters->bit_rate = settings.rate.bitrate;
  parameters->video_delay = reorder_delay;
  if (settings.global_header) media::SetExtradata(*parameters, headers);
  return parameters;
}

}  // namespace transcoded::stage
