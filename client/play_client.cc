#include "client/play_client.h"

#include "base/status_macros.h"
#include "client/connection.h"
#include "client/daemon_paths.h"
#include "transcode/v1/play.grpc.pb.h"

namespace transcoded {

absl::StatusOr<transcode::v1::PlayResponse> PlayClient::Play(transcode::v1::PlayRequest request,
                                                             const Location& input,
                                                             const CallOptions& options) const {
  // An input that does not say how long it is must be read to its end.
  constexpr absl::Duration kPlayCallLimit = absl::Minutes(10);
  const auto seen_path = [&](const Location& location) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(std::string path, NameForDaemon(location, /*is_output=*/false));
    RETURN_IF_ERROR(CheckSeen(*connection_, path, /*is_input=*/true, options));
    return path;
  };
  request.clear_input_path();
  request.clear_input_url();
  if (std::holds_alternative<Url>(input)) {
    ASSIGN_OR_RETURN(*request.mutable_input_url(), NameForDaemon(input, /*is_output=*/false));
  } else {
    ASSIGN_OR_RETURN(*request.mutable_input_path(), seen_path(input));
  }
  for (transcode::v1::FurtherInput& further : *request.mutable_inputs()) {
    if (!further.has_path()) continue;
    ASSIGN_OR_RETURN(*further.mutable_path(), seen_path(std::filesystem::path(further.path())));
  }
  ClientCall call(*connection_, options, kPlayCallLimit);
  transcode::v1::PlayResponse response;
  RETURN_IF_ERROR(call.Explain(transcode::v1::PlayService::Stub(connection_->channel)
                                   .Play(call.context(), request, &response)));
  return response;
}

}  // namespace transcoded
