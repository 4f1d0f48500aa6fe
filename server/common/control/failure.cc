#include "server/common/control/failure.h"

#include "base/errors.h"
#include "base/utf8.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::control {

transcode::worker::Failure ToFailure(const absl::Status& status) {
  constexpr size_t kMaxMessageBytes = 2000;  // It must fit in a gRPC trailer, percent-encoded.
  transcode::worker::Failure failure;
  failure.set_code(status.raw_code());
  failure.set_reason(ReasonOf(status));
  failure.set_message(ValidUtf8(status.message().substr(0, kMaxMessageBytes)));
  return failure;
}

absl::Status FromFailure(const transcode::worker::Failure& failure) {
  if (failure.code() == 0) return Error(kInternal, failure.message());
  return Error({static_cast<absl::StatusCode>(failure.code()), failure.reason().c_str()},
               failure.message());
}

std::string ValidUtf8(absl::string_view text) { return ReplaceInvalidUtf8(text, '?'); }

}  // namespace transcoded::control
