#include "server/daemon/jobs/results.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace transcoded::jobs {
namespace {

using Strings = google::protobuf::RepeatedPtrField<std::string>;

void AddOnce(const std::string& text, Strings& to) {
  if (std::ranges::count(to, text) == 0) *to.Add() = text;
}

// Unites two lists of names such as "nvdec+h264".
std::string UniteNames(const std::string& first, const std::string& second) {
  Strings names;
  const std::string both = first + "+" + second;
  for (const absl::string_view name : absl::StrSplit(both, '+', absl::SkipEmpty())) {
    AddOnce(std::string(name), names);
  }
  return absl::StrJoin(names, "+");
}

void AddDevices(const v1::TranscodeResult& from, v1::TranscodeResult& to) {
  for (const std::string& device : from.devices()) AddOnce(device, *to.mutable_devices());
}

void AddStages(const v1::TranscodeResult& from, v1::TranscodeResult& to) {
  to.set_decoder(UniteNames(to.decoder(), from.decoder()));
  to.set_converter(UniteNames(to.converter(), from.converter()));
}

}  // namespace

void SetDuration(google::protobuf::Duration* duration, Seconds seconds) {
  double whole = 0;
  const double fraction = std::modf(seconds, &whole);
  duration->set_seconds(static_cast<int64_t>(whole));
  duration->set_nanos(static_cast<int32_t>(fraction * 1e9));
}

void AddNote(const std::string& note, v1::TranscodeResult& to) {
  AddOnce(note, *to.mutable_notes());
}

void AddNotes(const v1::TranscodeResult& from, v1::TranscodeResult& to) {
  for (const std::string& note : from.notes()) AddNote(note, to);
  for (const std::string& code : from.warnings()) AddOnce(code, *to.mutable_warnings());
}

void AddPartResult(const v1::TranscodeResult& part, v1::TranscodeResult& sum) {
  AddNotes(part, sum);
  AddDevices(part, sum);
  // By length first, for gpu:9 and gpu:10.
  std::sort(sum.mutable_devices()->begin(), sum.mutable_devices()->end(),
            [](const std::string& a, const std::string& b) {
              return std::pair(a.size(), a) < std::pair(b.size(), b);
            });
  sum.set_frames(sum.frames() + part.frames());
  if (part.frames() == 0) return;
  AddStages(part, sum);
  sum.set_encoder(part.encoder());
  if (part.files().empty()) return;
  if (sum.files().empty()) {
    *sum.add_files() = part.files(0);
  } else {
    sum.mutable_files(0)->set_size_bytes(sum.files(0).size_bytes() + part.files(0).size_bytes());
    sum.mutable_files(0)->mutable_frame_times()->MergeFrom(part.files(0).frame_times());
  }
}

v1::TranscodeResult UniteResults(const Job& job,
                                 const std::vector<v1::TranscodeResult>& by_output) {
  const v1::TranscodeResult& first = by_output.front();
  v1::TranscodeResult united = first;
  for (int output = 1; output < std::ssize(by_output); ++output) {
    const v1::TranscodeResult& further = by_output[output];
    const std::string prefix = job.outputs()[output].name + ": ";
    AddDevices(further, united);
    AddStages(further, united);
    for (const v1::OutputFile& file : further.files())
      (*united.add_files() = file).set_output(output);
    for (const v1::Loudness& track : further.loudness())
      (*united.add_loudness() = track).set_output(output);
    for (const std::string& code : further.warnings()) AddOnce(code, *united.mutable_warnings());
    for (const std::string& note : further.notes()) {
      // Every output repeats the notes about the input.
      if (std::ranges::count(first.notes(), note) == 0) AddNote(prefix + note, united);
    }
    for (const std::string& step : further.plan().steps())
      united.mutable_plan()->add_steps(prefix + step);
  }
  return united;
}

}  // namespace transcoded::jobs
