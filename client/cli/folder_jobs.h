#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "client/cli/command_line.h"
#include "client/job_client.h"

namespace transcoded::cli {

// Asks the daemon for each file's job. All that it is made from must outlive it.
class FolderJobs {
 public:
  FolderJobs(const Command& command, const transcode::v1::CreateJobRequest& request,
             const Client& planner, const JobClient& client, const CallOptions& options);

  const std::string& settings() const { return settings_; }

  // Gives the job that is under way for this file and these settings; or else, unless `redo`, one
  // that has succeeded and whose output is still there; or else a new one.
  absl::StatusOr<transcode::v1::CreateJobResponse> Submit(const std::filesystem::path& input,
                                                          const std::string& output,
                                                          bool redo) const;
  // For a dry run.
  absl::StatusOr<transcode::v1::TranscodeResult> Plan(const std::filesystem::path& input,
                                                      const std::string& output) const;

  // The latest job for `output`, whatever its settings, if it is for `input` and is under way or
  // has made what is there. Otherwise null. The daemon is asked only once, for the whole folder.
  absl::StatusOr<const transcode::v1::Job*> FindEarlier(const std::filesystem::path& input,
                                                        const std::string& output);

  absl::StatusOr<transcode::v1::Job> Get(const std::string& id) const;
  absl::StatusOr<transcode::v1::Job> AwaitEnd(const std::string& id) const;
  // Returns once it has ended, which it may have done by succeeding.
  absl::StatusOr<transcode::v1::Job> Cancel(const std::string& id) const;

 private:
  absl::Status ListEarlier();
  std::string Fingerprint(const std::filesystem::path& input, const std::string& output) const;

  const transcode::v1::CreateJobRequest& request_;
  const Client& planner_;
  const JobClient& client_;
  const CallOptions& options_;
  std::filesystem::path folder_;
  bool to_url_;
  std::string settings_;
  // By the output's path.
  std::optional<std::map<std::string, transcode::v1::Job>> earlier_;
};

// Stands for all in a request that can change an output.
std::string SettingsOf(const transcode::v1::TranscodeStart& start);

}  // namespace transcoded::cli
