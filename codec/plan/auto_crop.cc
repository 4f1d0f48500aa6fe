#include "codec/plan/auto_crop.h"

#include "base/errors.h"

namespace transcoded::plan {

absl::StatusOr<Request> ResolveAutoCrop(const SourceInfo& source, Request request) {
  request.crop_auto = false;
  if (request.live) {
    return Error(kInvalidSpec,
                 "a live stream's black bars cannot be found in advance: give the crop's size");
  }
  if (request.CopiesVideo()) {
    return Error(kInvalidSpec,
                 "copied video is not encoded, so it cannot be given a crop: choose a codec");
  }
  if (!source.video || !request.picture || request.picture->width == 0) return request;
  // A crop is of the picture as it is after the request's own turn.
  Rect kept = *request.picture;
  Size whole = source.video->ShownSize();
  for (int turns = (request.rotate / 90 % 4 + 4) % 4; turns > 0; --turns) {
    kept = {whole.height - kept.y - kept.height, kept.x, kept.height, kept.width};
    whole = {whole.height, whole.width};
  }
  request.crop = kept;
  return request;
}

}  // namespace transcoded::plan
