#pragma once

#include <string>
#include <vector>

#include "codec/plan/source_info.h"

namespace transcoded::plan {

// "de" for "deu" or "ger", and nothing for "und". A tag that is not known stays as it is.
std::string ShortestLanguageCode(const std::string& tag);

// Those of `tracks` that are in one of the languages, in the order of the languages. "en" is also
// "eng" and "en-GB".
std::vector<int> TracksInLanguages(const SourceInfo& source, const std::vector<int>& tracks,
                                   const std::vector<std::string>& languages);

// For a message: "eng, deu, und".
std::string LanguagesOf(const SourceInfo& source, const std::vector<int>& tracks);

}  // namespace transcoded::plan
