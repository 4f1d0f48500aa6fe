// sim-status: prints what live processes hold on each simulated GPU.

#include <cinttypes>
#include <cstdio>

#include "tests/sim_driver/machine/ledger.h"
#include "tests/sim_driver/machine/settings.h"

int main() {
  using transcoded::sim::Asset;
  using transcoded::sim::Held;
  const auto& gpus = transcoded::sim::GetSettings().gpus;
  std::printf(R"({"gpus": [)");
  for (int i = 0; i < std::ssize(gpus); ++i) {
    std::printf(R"(%s{"gpu": %d, "uuid": "%s", "memory_bytes": %)" PRId64
                R"(, "contexts": %)" PRId64 R"(, "decoders": %)" PRId64 R"(, "encoders": %)" PRId64
                "}",
                i > 0 ? ", " : "", i, gpus[i].uuid_text.c_str(), Held(i, Asset::kMemoryBytes),
                Held(i, Asset::kContexts), Held(i, Asset::kDecoders), Held(i, Asset::kEncoders));
  }
  std::puts("]}");
}
