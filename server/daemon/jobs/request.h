#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "transcode/v1/service.pb.h"

namespace transcoded::jobs {

namespace v1 = transcode::v1;

inline constexpr int kMaxOutputs = 16;

// One of a request's outputs. Nothing else reads the fields that it is made from.
struct JobOutput {
  enum Destination { kClient, kFolder, kUrl };

  // Fit for logs and listings.
  std::string label() const;

  int index = 0;
  Destination destination = kClient;
  std::string location;  // As the client wrote it: a file name, a path, or a URL with its secrets.
  std::string name;      // The file's name, which may pick the container. May be empty.
  v1::TranscodeSpec spec;  // With the fields that hold for the whole job filled in.
};

// The first output, and then those of `also`. It checks nothing.
std::vector<JobOutput> OutputsOf(const v1::TranscodeStart& start);

enum class JobKind { kTranscode, kStoredChannel };

// Refuses what no daemon would accept, whatever the input.
absl::Status CheckStart(const v1::TranscodeStart& start, JobKind kind = JobKind::kTranscode);
absl::Status CheckOutputName(const JobOutput& output);

// Without the secrets in its URLs.
v1::TranscodeStart Redacted(v1::TranscodeStart start);
// The labels of all its outputs.
std::string DescribeOutputs(const v1::TranscodeStart& start);

}  // namespace transcoded::jobs
