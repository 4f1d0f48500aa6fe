// Only text is handled here: nothing is resolved or contacted.

#include <gtest/gtest.h>

#include "server/common/remote/attempts.h"
#include "server/common/remote/remote_object.h"

namespace transcoded {
namespace {

bool Allows(const char* pattern, const char* url) {
  remote::AllowList list;
  EXPECT_TRUE(list.Add(pattern).ok()) << pattern;
  const absl::StatusOr<UrlParts> parts = UrlParts::Parse(url);
  return parts.ok() && list.Check(*parts).ok();
}

TEST(AllowList, MatchesNamesPortsAndAddresses) {
  const std::pair<const char*, const char*> allowed[] = {
      {" Media.Test ", "HTTPS://user:p@ss@media.TEST.:8443/a"},
      {"media.test:443", "https://media.test"},
      {"media.test:1935", "rtmp://media.test/live/key"},
      {"*.media.test", "http://a.b.media.test/"},
      {"*:9000", "srt://any.test:9000?streamid=#!::r=a"},
      {"192.0.2.0/25", "udp://@192.0.2.127:5000"},
      {"[2001:db8::1]:80", "http://[2001:DB8:0::1]/"},
      {"2001:db8::/32", "http://[2001:db8:ffff::2]:1/"}};
  for (const auto& [pattern, url] : allowed) EXPECT_TRUE(Allows(pattern, url)) << url;

  const std::pair<const char*, const char*> refused[] = {
      {"media.test", "http://a.media.test/"},
      {"media.test", "http://media.test@other.test/"},
      {"media.test", "http://other.test#@media.test/"},
      {"media.test:443", "http://media.test/"},
      {"media.test:9000", "srt://media.test"},
      {"*.media.test", "http://media.test/"},
      {"*.media.test", "http://othermedia.test/"},
      {"*.media.test", "http://other.test\\.media.test/"},
      {"*.media.test", "http://other.test%2f.media.test/"},
      {"*", "srt://:9000"},
      {"192.0.2.0/25", "http://192.0.2.128/"},
      {"192.0.2.0/25", "http://192.0.2.1.other.test/"},
      {"192.0.2.10", "http://192.0.2.010/"}};
  for (const auto& [pattern, url] : refused) EXPECT_FALSE(Allows(pattern, url)) << url;
}

TEST(AllowList, RefusesWhatIsNotAHost) {
  for (const char* pattern : {"", ":80", "a:0", "a:65536", "a/b", "a.*.test", "*test", "*.",
                              ".test", "*.2.1", "192.0.2.0/33", "[::1", "[:::]", "http://a.test"}) {
    EXPECT_FALSE(remote::AllowList().Add(pattern).ok()) << pattern;
  }
}

TEST(Url, RedactsSecrets) {
  EXPECT_EQ(RedactUrl("https://u:secret@a.test:81/x y.mp4?k=secret#secret"),
            "https://a.test:81/x y.mp4");
  EXPECT_EQ(RedactUrl("https://u:sec/ret@a.test/x"), "https://...");
  EXPECT_EQ(RedactUrl("s3://id:12/secret@bucket/x"), "s3://...");
  EXPECT_EQ(RedactUrl("s3://bucket/what?.mp4"), "s3://bucket/what?.mp4");
  EXPECT_EQ(RedactUrl("srt://[::1]:9000?passphrase=secret"), "srt://[::1]:9000");
  EXPECT_EQ(RedactUrl("rtmp://a.test/live/secret"), "rtmp://a.test/live/...");
  EXPECT_EQ(RedactUrl("rtmps://a.test/live2?backup=1/secret"), "rtmps://a.test/...");
  EXPECT_EQ(RedactUrl("rtsp://u:secret@a.test/user=u&password=secret"), "rtsp://a.test/...");
  EXPECT_EQ(RedactUrl("rtsp://u:123/secret@a.test/"), "rtsp://...");
  EXPECT_EQ(RedactUrl("https://a.test/show/tv.m3u8?secret"), "https://a.test/show/tv.m3u8");
  EXPECT_EQ(RedactLiveUrl("https://a.test/secret/tv.m3u8?secret"), "https://a.test/...");
  EXPECT_EQ(RedactLiveUrl("http://a.test/u/secret/1.ts"), "http://a.test/...");
  EXPECT_EQ(RedactLiveUrl("http://u:123/secret@a.test/1.ts"), "http://...");
  EXPECT_EQ(RedactUrl("/media/a://b?.mp4"), "/media/a://b?.mp4");
  EXPECT_EQ(RedactWebhookUrl("https://a.test/hooks/secret"), "https://a.test/...");
}

std::string ObjectUrl(const remote::S3Options& options, const char* bucket) {
  const UrlParts url = remote::S3ObjectUrl(options, bucket, "a b/é+.mp4").value();
  return url.Origin() + url.path;
}

TEST(S3, PutsTheBucketInTheHostOrThePath) {
  const std::string key = "/a%20b/%C3%A9%2B.mp4";
  EXPECT_EQ(ObjectUrl({.region = "r-1"}, "b"), "https://b.s3.r-1.amazonaws.com" + key);
  EXPECT_EQ(ObjectUrl({.region = "r-1"}, "b.c"), "https://s3.r-1.amazonaws.com/b.c" + key);
  EXPECT_EQ(ObjectUrl({"https://s3.test:443/base/"}, "b"), "https://s3.test/base/b" + key);
  EXPECT_EQ(ObjectUrl({"http://{bucket}.s3.test:81"}, "b"), "http://b.s3.test:81" + key);
}

// The worked example of Amazon's documentation.
TEST(S3, PresignsAsAmazonDoes) {
  remote::Presigner presigner{{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"},
                              "us-east-1",
                              absl::FromCivil(absl::CivilDay(2013, 5, 24), absl::UTCTimeZone()),
                              absl::Hours(24)};
  const UrlParts url = UrlParts::Parse("https://examplebucket.s3.amazonaws.com/test.txt").value();
  EXPECT_TRUE(absl::EndsWith(presigner.Sign("GET", url, {}).value().query,
                             "=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"));
  presigner.credentials.session_token = "a/b+";
  EXPECT_TRUE(absl::StrContains(presigner.Sign("GET", url, {}).value().query,
                                "&X-Amz-Security-Token=a%2Fb%2B&X-Amz-SignedHeaders="));
}

TEST(RemoteObject, NamesItsSiblings) {
  remote::RemoteOptions options;
  ASSERT_TRUE(options.network.hosts.Add("a.test").ok());
  const auto object =
      remote::RemoteObject::Parse(options, "http://a.test/o/dir%2F%C3%A9+%05d.jpg?k=1");
  EXPECT_EQ(object.value().name(), "é+%05d.jpg");
  const UrlParts url = object->Sibling("é+00001.jpg").UrlFor("PUT").value();
  EXPECT_EQ(url.path + "?" + url.query, "/o/dir%2F%C3%A9%2B00001.jpg?k=1");
}

TEST(Replies, AreReadAsXml) {
  const char* reply =
      "<?xml version='1.0'?>\n  <R xmlns='s3'><UploadId a='1'>x&amp;y</UploadId></R>";
  EXPECT_EQ(remote::XmlElement(reply, "UploadId"), "x&y");
  EXPECT_FALSE(remote::HasXmlElement(reply, "Error"));
  EXPECT_TRUE(remote::HasXmlElement("  \n<?xml version='1.0'?>\n<Error><Code>SlowDown</Code><Mess",
                                    "Error"));
  EXPECT_EQ(remote::XmlElement("not XML", "Code"), "");
}

TEST(Replies, SayWhetherToTryAgain) {
  const auto reason = [](int status, const std::string& code) {
    return ReasonOf(remote::ReplyFailure({status, {}, "<Code>" + code + "</Code>"}, kOutputFailed));
  };
  for (const int status : {408, 429, 500, 502, 503, 504}) {
    EXPECT_EQ(reason(status, ""), "REMOTE_UNAVAILABLE");
  }
  for (const int status : {302, 400, 404, 410, 501}) EXPECT_EQ(reason(status, ""), "OUTPUT_FAILED");
  EXPECT_EQ(reason(400, "RequestTimeout"), "REMOTE_UNAVAILABLE");
  EXPECT_EQ(reason(400, "ExpiredToken"), "REMOTE_DENIED");
  EXPECT_EQ(reason(403, ""), "REMOTE_DENIED");
}

}  // namespace
}  // namespace transcoded
