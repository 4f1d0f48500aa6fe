#include "client/cli/values.h"

#include <initializer_list>
#include <utility>

#include "client/address.h"
#include "gtest/gtest.h"

namespace transcoded {
namespace {

template <typename Value>
void Check(absl::StatusOr<Value> (*parse)(absl::string_view),
           std::initializer_list<std::pair<const char*, Value>> good,
           std::initializer_list<const char*> bad) {
  for (const auto& [text, value] : good) {
    const absl::StatusOr<Value> parsed = parse(text);
    EXPECT_TRUE(parsed.ok() && *parsed == value) << text;
  }
  for (const char* text : bad) EXPECT_FALSE(parse(text).ok()) << text;
}

TEST(Values, Bitrates) {
  Check<int64_t>(cli::ParseBitrate,
                 {{"3M", 3'000'000},
                  {"2.5m", 2'500'000},
                  {"800k", 800'000},
                  {"800 Kbps", 800'000},
                  {"4.1Mbit/s", 4'100'000},
                  {"64000", 64'000}},
                 {"", "M", "0", "-3M", "2,5M", "3MB", "1e99", "nan", "99999999999G"});
}

TEST(Values, FileSizes) {
  Check<int64_t>(cli::ParseFileSize,
                 {{"10MB", 10'000'000},
                  {"4.1m", 4'100'000},
                  {"8MiB", 8 << 20},
                  {"500 kB", 500'000},
                  {"1.5GiB", 3 << 29},
                  {"700b", 700},
                  {"64000", 64'000}},
                 {"", "MB", "0", "-3MB", "5iB", "10Mbit", "1e9", "0.1", "9999TB"});
}

TEST(Values, Times) {
  const absl::Duration ninety = absl::Seconds(90);
  Check<absl::Duration>(cli::ParseTime,
                        {{"90", ninety},
                         {"90S", ninety},
                         {"1:30", ninety},
                         {"00:01:30", ninety},
                         {"1m30s", ninety},
                         {"1.5min", ninety},
                         {"7d", absl::Hours(168)},
                         {"1d12h", absl::Hours(36)},
                         {"0", absl::ZeroDuration()},
                         {"0.1", absl::Milliseconds(100)},
                         {"40ms", absl::Milliseconds(40)},
                         {"1:00:00.5", absl::Milliseconds(3'600'500)}},
                        {"", "-1", "-1s", "inf", "1:60", "1:", "1.5:00", "1:2:3:4", "1,5", "1e30",
                         "d", "-1d", "1d-1h"});
}

TEST(Values, FrameRates) {
  Check<double>(cli::ParseFrameRate,
                {{"25", 25}, {"29.97", 29.97}, {"30000/1001", 30000.0 / 1001}, {"60fps", 60}},
                {"", "0", "1/0", "1/2/3", "/", "-25", "inf"});
}

TEST(Values, Shapes) {
  Check<int>(cli::ParseHeight, {{"720", 720}, {"720P", 720}},
             {"", "0", "-2", "7.5", "99999999999"});
  Check<cli::PictureArea>(cli::ParseSize,
                          {{"1280X720", {0, 0, 1280, 720}}, {"64×48", {0, 0, 64, 48}}},
                          {"1280", "0x720", "1280x", "1x2x3", "-2x720"});
  Check<cli::PictureArea>(cli::ParseCrop,
                          {{"64x48+2+0", {2, 0, 64, 48}}, {"64:48:2:0", {2, 0, 64, 48}}},
                          {"64x48", "64x0+0+0", "64x48+-1+0"});
}

TEST(Values, Audio) {
  Check<int>(cli::ParseChannels, {{"2", 2}, {"Mono", 1}, {"5.1", 6}}, {"0", "surround"});
  Check<std::vector<std::vector<int>>>(
      cli::ParseTrackList, {{"0", {{0}}}, {"2, 0", {{2}, {0}}}, {"0+1,2", {{0, 1}, {2}}}},
      {"", "1,", "-1", "eng", "0+"});
}

TEST(Values, Devices) {
  const char* uuid = "GPU-0123abcd-0000-4000-8000-000000000002";
  Check<std::string>(cli::ParseDevice,
                     {{"CPU", "cpu"},
                      {"GPU:02", "gpu:2"},
                      {uuid, uuid},
                      {"0123ABCD-0000-4000-8000-000000000002", uuid}},
                     {"", "gpu", "gpu:", "gpu:-1", "gpu:0,1", "2"});
}

TEST(Address, OnlyThisMachineIsLocal) {
  for (const char* address :
       {"unix:a", "/a", "LocalHost:1", "127.0.0.1:1", "127.9.9.9:1", "[::1]:1"}) {
    EXPECT_TRUE(IsLocalAddress(address)) << address;
  }
  for (const char* address : {"192.0.2.1:1", "127.example:1", "localhost.example:1"}) {
    EXPECT_FALSE(IsLocalAddress(address)) << address;
  }
}

TEST(Address, SocketPathsAreEscapedForGrpc) {
  EXPECT_EQ(GrpcTarget("/a/100%?#"), "unix:/a/100%25%3F%23");
  EXPECT_EQ(GrpcTarget("host:1"), "host:1");
}

}  // namespace
}  // namespace transcoded
