#pragma once

#include <string>
#include <vector>

#include "server/daemon/jobs/job.h"

namespace transcoded::jobs {

void SetDuration(google::protobuf::Duration* duration, Seconds seconds);

// Each leaves out what `to` already has.
void AddNote(const std::string& note, v1::TranscodeResult& to);
void AddNotes(const v1::TranscodeResult& from, v1::TranscodeResult& to);

// Adds a video part's result to that of the earlier parts of the same output.
void AddPartResult(const v1::TranscodeResult& part, v1::TranscodeResult& sum);

// The job's result, from that of each output.
v1::TranscodeResult UniteResults(const Job& job, const std::vector<v1::TranscodeResult>& by_output);

}  // namespace transcoded::jobs
