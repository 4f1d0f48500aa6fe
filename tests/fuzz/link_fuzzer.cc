// A live channel reads what a worker sends it, and the worker has been decoding a stranger's bytes.

#include "codec/live/link.h"
#include "tests/fuzz/require.h"

namespace transcoded {
namespace {

void Check(Bytes bytes) {
  LinkReader reader;
  reader.Add(bytes);
  for (;;) {
    const absl::StatusOr<std::optional<LinkMessage>> message = reader.Next();
    if (!message.ok() || !*message) return;
    std::vector<uint8_t> written;
    AppendMessage(**message, written);
    LinkReader again;
    again.Add(written);
    const absl::StatusOr<std::optional<LinkMessage>> same = again.Next();
    Require(same.ok() && *same && (*same)->body.index() == (*message)->body.index(),
            "what was read can be written and read again");
  }
}

}  // namespace
}  // namespace transcoded

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  transcoded::Check({data, size});
  return 0;
}
