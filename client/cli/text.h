#pragma once

// What the program says to people. Text from files and servers passes through Printable.

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "google/protobuf/timestamp.pb.h"
#include "transcode/v1/service.pb.h"

namespace transcoded::cli {

// Escapes control characters, so that the text stays on one line and cannot steer a terminal.
std::string Printable(absl::string_view text);

double Seconds(const google::protobuf::Duration& time);

// 0:07, 12:34 or 1:02:03.
std::string ClockText(double seconds);

// In the local time zone. Empty when it is unset.
std::string TimeText(const google::protobuf::Timestamp& time);

// 512 B, 3.4 MiB.
std::string SizeText(int64_t bytes);

// Each of these is whole lines. No row of a table is longer than its first.
std::string Table(const std::vector<std::vector<std::string>>& rows);
std::string DescribeResult(const transcode::v1::TranscodeResult& result,
                           const std::vector<std::string>& outputs);
std::string DescribePlan(const transcode::v1::TranscodeResult& result);
std::string DescribeMedia(const transcode::v1::MediaInfo& media);
std::string DescribeDevices(const transcode::v1::ListDevicesResponse& list);
std::string DescribeState(const transcode::v1::Device& device);

}  // namespace transcoded::cli
