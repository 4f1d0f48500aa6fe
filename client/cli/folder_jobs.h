#pragma once

#include <filesystem>
#include <string>

#include "client/cli/command_line.h"
#include "client/job_client.h"

namespace transcoded::cli {

// Asks the daemon for each file's job. All that it is made from must outlive it.
class FolderJobs {
 public:
  FolderJobs(const Command& command, const transcode::v1::CreateJobRequest& request,
             const Client& planner, const JobClient& client, const CallOptions& options);

  // Stands for all in the request that can change an output.
  const std::string& settings() const { return settings_; }

  // Gives the job that is under way for this file and these settings; or else, unless `redo`, one
  // that has succeeded and whose output is still there; or else a new one.
  absl::StatusOr<transcode::v1::CreateJobResponse> Submit(const std::filesystem::path& input,
                                                          const std::string& output,
                                                          bool redo) const;
  // For a dry run.
  absl::StatusOr<transcode::v1::TranscodeResult> Plan(const std::filesystem::path& input,
                                                      const std::string& output) const;

  absl::StatusOr<transcode::v1::Job> Get(const std::string& id) const;
  absl::StatusOr<transcode::v1::Job> AwaitEnd(const std::string& id) const;
  // Returns once it has ended, which it may have done by succeeding.
  absl::StatusOr<transcode::v1::Job> Cancel(const std::string& id) const;

 private:
  std::string Fingerprint(const std::filesystem::path& input, const std::string& output) const;

  const transcode::v1::CreateJobRequest& request_;
  const Client& planner_;
  const JobClient& client_;
  const CallOptions& options_;
  bool to_url_;
  std::string settings_;
};

}  // namespace transcoded::cli
