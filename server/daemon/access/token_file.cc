#include "server/daemon/access/token_file.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "server/common/control/failure.h"

namespace transcoded::access {
namespace {

std::vector<absl::string_view> WordsOf(absl::string_view line) {
  std::vector<absl::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  const auto begins_comment = [](absl::string_view word) { return word.front() == '#'; };
  words.erase(std::find_if(words.begin(), words.end(), begins_comment), words.end());
  return words;
}

// Commas and quotes are refused because they mean that the line is in some other format, and all
// of it would pass for a token.
bool IsToken(absl::string_view word) {
  return std::all_of(word.begin(), word.end(), [](char c) {
    return absl::ascii_isgraph(c) && !absl::StrContains(",;\"'", c);
  });
}

bool IsName(absl::string_view word) {
  return control::ValidUtf8(word) == word &&
         std::none_of(word.begin(), word.end(), absl::ascii_iscntrl);
}

}  // namespace

absl::StatusOr<TokenFile> TokenFile::Parse(absl::string_view text, int default_max_jobs) {
  if (absl::StrContains(text, '\0')) return absl::InvalidArgumentError("the file is not UTF-8");
  TokenFile file;
  int number = 0;
  const std::string lines =
      absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    std::vector<absl::string_view> words = WordsOf(line);
    if (words.empty()) continue;
    if (const absl::Status added = file.Add(std::move(words), default_max_jobs); !added.ok()) {
      return absl::InvalidArgumentError(absl::StrCat("line ", number, ": ", added.message()));
    }
  }
  return file;
}

absl::Status TokenFile::Add(std::vector<absl::string_view> words, int default_max_jobs) {
  if (!IsToken(words[0])) {
    return absl::InvalidArgumentError(
        "a token is printable ASCII without quotes, commas or semicolons, and a space follows it");
  }
  if (Find(words[0])) return absl::InvalidArgumentError("an earlier line has the same token");
  Entry entry{DigestOf(words[0]), {.admin = false, .max_jobs = default_max_jobs}};
  jobs::Identity& client = entry.identity;
  for (size_t i = 1; i < words.size(); ++i) {
    absl::string_view word = words[i];
    if (absl::ConsumePrefix(&word, "jobs=")) {
      if (!absl::SimpleAtoi(word, &client.max_jobs) || client.max_jobs < 0) {
        return absl::InvalidArgumentError("jobs= needs a whole number, or 0 for no limit");
      }
    } else if (absl::EqualsIgnoreCase(word, "admin")) {
      client.admin = true;
      if (i == 1) client.name = "admin";
    } else if (i > 1) {
      return absl::InvalidArgumentError(
          "expected TOKEN [NAME] [admin] [jobs=N], with no space in the name");
    } else if (IsName(word)) {
      client.name = std::string(word);
    } else {
      return absl::InvalidArgumentError("the name is not UTF-8 text");
    }
  }
  if (client.name.empty()) {
    // Not the line's number: jobs must keep their owner when the file is edited.
    const absl::string_view start(reinterpret_cast<const char*>(entry.digest.data()), 6);
    client.name = "token-" + absl::BytesToHexString(start);
  }
  if (JobLimitOf(client.name).value_or(client.max_jobs) != client.max_jobs) {
    return absl::InvalidArgumentError("an earlier line gives this name another jobs= limit");
  }
  entries_.push_back(std::move(entry));
  return absl::OkStatus();
}

TokenFile::Digest TokenFile::DigestOf(absl::string_view token) {
  Digest digest{};
  // Going on would give every token the same digest.
  if (SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data()) ==
      nullptr) {
    std::abort();
  }
  return digest;
}

std::optional<jobs::Identity> TokenFile::Find(absl::string_view token) const {
  const Digest digest = DigestOf(token);
  const Entry* found = nullptr;
  for (const Entry& entry : entries_) {
    if (CRYPTO_memcmp(entry.digest.data(), digest.data(), digest.size()) == 0) found = &entry;
  }
  if (found == nullptr) return std::nullopt;
  return found->identity;
}

std::optional<int> TokenFile::JobLimitOf(absl::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.identity.name == name) return entry.identity.max_jobs;
  }
  return std::nullopt;
}

}  // namespace transcoded::access
