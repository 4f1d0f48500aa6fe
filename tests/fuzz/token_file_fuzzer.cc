#include "server/daemon/access/token_file.h"
#include "tests/fuzz/require.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto file =
      transcoded::access::TokenFile::Parse({reinterpret_cast<const char*>(data), size}, 0);
  transcoded::Require(!file.ok() || !file->Find(""), "no file admits a client without a token");
  return 0;
}
