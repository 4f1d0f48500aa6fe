#include "server/daemon/jobs/client_publisher.h"

#include <utility>

#include "base/status_macros.h"
#include "base/system_error.h"

namespace transcoded::jobs {
namespace {

class ClientPublisher final : public Publisher {
 public:
  ClientPublisher(Call& call, int output) : call_(call), output_(output) {}

  absl::Status Check(const transcode::worker::PlanSummary& /*files*/,
                     int /*input*/) const override {
    return absl::OkStatus();
  }

  absl::StatusOr<stored::StagedOutput> Stage(const storage::Workspace& workspace,
                                             stored::StagedOutput files) override {
    ASSIGN_OR_RETURN(const UniqueFd finished, OpenFinishedFolder(workspace, files.folder()));
    for (const std::string& name : files.file_names()) RETURN_IF_ERROR(Send(finished.get(), name));
    return stored::StagedOutput();
  }

  absl::Status Commit(const storage::Workspace& /*workspace*/,
                      const stored::StagedOutput& /*staged*/) override {
    return absl::OkStatus();
  }

  void Abort(const storage::Workspace& /*workspace*/,
             const stored::StagedOutput& /*staged*/) override {}

 private:
  absl::Status Send(int finished, const std::string& name) const {
    constexpr size_t kChunkBytes = 256 << 10;
    ASSIGN_OR_RETURN(const UniqueFd file, OpenFinishedFile(finished, name));
    for (bool first = true;; first = false) {
      std::string bytes(kChunkBytes, '\0');
      const ssize_t size = read(file.get(), bytes.data(), bytes.size());
      if (size < 0) return SystemError(kOutputFailed, "cannot read the finished output");
      if (size == 0 && !first) return absl::OkStatus();
      bytes.resize(size);
      v1::TranscodeResponse response;
      response.mutable_output()->set_file_name(name);
      response.mutable_output()->set_data(std::move(bytes));
      response.mutable_output()->set_output(output_);
      RETURN_IF_ERROR(call_.Write(std::move(response)));
    }
  }

  Call& call_;
  int output_;
};

}  // namespace

std::unique_ptr<Publisher> NewClientPublisher(Call& call, int output) {
  return std::make_unique<ClientPublisher>(call, output);
}

}  // namespace transcoded::jobs
