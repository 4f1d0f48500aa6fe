#include "server/jobs/file_input.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/storage/files.h"
#include "server/storage/media_roots.h"

namespace transcoded {

absl::Status FileInput::Open(const std::string& path) {
  ASSIGN_OR_RETURN(file_, services_.roots.OpenInput(path));
  return absl::OkStatus();
}

absl::Status FileInput::Receive(Call& call, absl::string_view first) {
  RETURN_IF_ERROR(Append(first));
  while (true) {
    ASSIGN_OR_RETURN(std::optional<v1::TranscodeRequest> request, call.Read());
    if (!request) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string bytes, TakeInput(*std::move(request)));
    RETURN_IF_ERROR(Append(bytes));
  }
}

absl::Status FileInput::Append(absl::string_view bytes) {
  const int64_t limit = services_.limits.max_upload_bytes;
  if (upload_.size() + std::ssize(bytes) > limit) {
    return Error(kInputOverLimit,
                 absl::StrCat("the upload is larger than ", limit, " bytes (--max-upload-size)"));
  }
  return upload_.Append(bytes);
}

absl::StatusOr<std::vector<UniqueFd>> FileInput::Share() const {
  std::vector<UniqueFd> descriptors;
  ASSIGN_OR_RETURN(descriptors.emplace_back(), Duplicate(fd()));
  return descriptors;
}

}  // namespace transcoded
