#include "server/channel/rtsp/rtsp_login.h"

#include <array>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "codec/media/ffmpeg.h"
#include "server/channel/attributes.h"
#include "server/common/remote/encoding.h"

extern "C" {
#include <libavutil/hash.h>
#include <libavutil/random_seed.h>
}

namespace transcoded::channel {
namespace {

// libavutil's name for a challenge's algorithm; null for one that is not supported.
const char* DigestHashName(absl::string_view algorithm) {
  if (algorithm.empty() || absl::EqualsIgnoreCase(algorithm, "MD5")) return "MD5";
  return absl::EqualsIgnoreCase(algorithm, "SHA-256") ? "SHA256" : nullptr;
}

std::string HexHash(const char* name, const std::string& text) {
  AVHashContext* made = nullptr;
  const std::unique_ptr<AVHashContext, media::FreeByAddress<av_hash_freep>> hash(
      media::Allocated(av_hash_alloc(&made, name) < 0 ? nullptr : made));
  av_hash_init(hash.get());
  av_hash_update(hash.get(), media::BytesOf(text).data(), text.size());
  std::array<uint8_t, 2 * AV_HASH_MAX_SIZE + 1> hex{};
  av_hash_final_hex(hash.get(), hex.data(), hex.size());
  return reinterpret_cast<const char*>(hex.data());
}

std::string InQuotes(absl::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

}  // namespace

RtspLogin::RtspLogin(absl::string_view user_info) {
  const size_t colon = user_info.find(':');
  user_ = remote::PercentDecode(user_info.substr(0, colon));
  if (colon != absl::string_view::npos) {
    password_ = remote::PercentDecode(user_info.substr(colon + 1));
  }
}

bool RtspLogin::Accept(const std::vector<std::string>& challenges) {
  if (user_.empty()) return false;
  constexpr absl::string_view kDigest = "Digest ";
  bool takes_basic = false;
  for (const absl::string_view text : challenges) {
    takes_basic |= absl::StartsWithIgnoreCase(text, "Basic");
    if (!absl::StartsWithIgnoreCase(text, kDigest)) continue;
    Attributes challenge = ReadAttributes(text.substr(kDigest.size()), ',');
    if (DigestHashName(challenge["algorithm"]) == nullptr) continue;
    if (scheme_ == Scheme::kDigest && challenge["nonce"] == challenge_["nonce"]) return false;
    scheme_ = Scheme::kDigest;
    challenge_ = std::move(challenge);
    uses_ = 0;
    return true;
  }
  if (!takes_basic || scheme_ != Scheme::kNone) return false;
  scheme_ = Scheme::kBasic;
  return true;
}

std::string RtspLogin::Authorization(absl::string_view method, absl::string_view uri) {
  if (scheme_ == Scheme::kNone) return "";
  if (scheme_ == Scheme::kBasic) return "Basic " + absl::Base64Escape(user_ + ":" + password_);
  const std::string& algorithm = challenge_["algorithm"];
  const char* hash = DigestHashName(algorithm);
  std::string header =
      absl::StrCat("Digest username=", InQuotes(user_), ", realm=", InQuotes(challenge_["realm"]),
                   ", nonce=", InQuotes(challenge_["nonce"]), ", uri=", InQuotes(uri));
  std::string middle = challenge_["nonce"];
  if (challenge_.contains("qop")) {
    const std::string count = absl::StrFormat("%08x", ++uses_);
    const std::string own = absl::StrFormat("%08x%08x", av_get_random_seed(), av_get_random_seed());
    absl::StrAppend(&middle, ":", count, ":", own, ":auth");
    absl::StrAppend(&header, ", qop=auth, nc=", count, ", cnonce=", InQuotes(own));
  }
  const std::string secret =
      HexHash(hash, absl::StrCat(user_, ":", challenge_["realm"], ":", password_));
  const std::string request = HexHash(hash, absl::StrCat(method, ":", uri));
  absl::StrAppend(&header, ", response=",
                  InQuotes(HexHash(hash, absl::StrCat(secret, ":", middle, ":", request))));
  if (challenge_.contains("opaque")) {
    absl::StrAppend(&header, ", opaque=", InQuotes(challenge_["opaque"]));
  }
  if (!algorithm.empty()) absl::StrAppend(&header, ", algorithm=", algorithm);
  return header;
}

}  // namespace transcoded::channel
