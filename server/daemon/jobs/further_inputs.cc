#include "server/daemon/jobs/further_inputs.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace transcoded::jobs {

absl::Status FurtherInputs::Open(const Services& services, const v1::TranscodeStart& start,
                                 Call& call, FileInput::Unranged unranged) {
  for (const v1::FurtherInput& named : start.inputs()) {
    FileInput& input = inputs_.try_emplace(named.name(), services, unranged).first->second;
    RETURN_IF_ERROR(WhileDoing(named.name(), named.has_upload_size()
                                                 ? input.ReceiveExactly(call, named.upload_size())
                                                 : input.Open(named.path(), named.url(), call)));
  }
  return absl::OkStatus();
}

std::vector<int> FurtherInputs::Descriptors() const {
  std::vector<int> descriptors;
  descriptors.reserve(inputs_.size());
  for (const auto& [name, input] : inputs_) descriptors.push_back(input.fd());
  return descriptors;
}

absl::Status FurtherInputs::CheckUnchanged() const {
  for (const auto& [name, input] : inputs_)
    RETURN_IF_ERROR(WhileDoing(name, input.CheckUnchanged()));
  return absl::OkStatus();
}

std::string FurtherInputs::VersionWith(std::string version) const {
  for (const auto& [name, input] : inputs_) {
    if (version.empty() || input.Version().empty()) return "";
    absl::StrAppend(&version, " + ", input.Version());
  }
  return version;
}

absl::Status FurtherInputs::AddTo(control::TaskFiles& files) const {
  for (const auto& [name, input] : inputs_) {
    ASSIGN_OR_RETURN(files[control::kFurtherInputPrefix + name],
                     input.Descriptor(/*is_main=*/false));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::jobs
