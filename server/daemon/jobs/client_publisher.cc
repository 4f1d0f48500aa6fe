#include "server/daemon/jobs/client_publisher.h"

#include <utility>

#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/daemon/jobs/planned_files.h"

namespace transcoded::jobs {
namespace {

absl::Status RefuseManyFiles() {
  return Error(kInvalidSpec,
               "the output has several files, and a response holds only one; make it with a "
               "durable job (POST /v1/jobs)");
}

class ClientPublisher final : public Publisher {
 public:
  ClientPublisher(Call& call, int output) : call_(call), output_(output) {}

  absl::Status Check(const transcode::worker::PlanSummary& files, int /*input*/) const override {
    const bool too_many = call_.only_file() && (HasManyFiles(files) || files.file_names_size() > 1);
    return too_many ? RefuseManyFiles() : absl::OkStatus();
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
    ASSIGN_OR_RETURN(UniqueFd file, OpenFinishedFile(finished, name));
    if (OnlyFile* only = call_.only_file()) {
      if (only->file.valid()) return RefuseManyFiles();
      *only = {name, std::move(file)};
      return absl::OkStatus();
    }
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
