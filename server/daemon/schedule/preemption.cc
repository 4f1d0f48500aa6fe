#include "server/daemon/schedule/preemption.h"

#include <algorithm>

namespace transcoded::schedule {

std::vector<uint64_t> ChooseVictims(MachineLoad machine, const ResourceClaim& claim,
                                    std::vector<Preemptible> candidates, Seconds now) {
  std::vector<uint64_t> victims;
  bool frees_sessions = false;
  for (Shortage shortage; (shortage = ShortageOf(machine, claim, now)) != Shortage::kNone;) {
    const auto victim = std::ranges::find_if(candidates, [&](const Preemptible& candidate) {
      const PlacementOption& held = candidate.claim->option;
      if (shortage == Shortage::kSessions) return machine.CappedSessionsOf(held) > 0;
      if (shortage == Shortage::kHostMemory) return candidate.claim->host_bytes > 0;
      return held.device == claim.option.device && held.cost.memory_bytes > 0;
    });
    if (victim != candidates.end()) {
      frees_sessions |= shortage == Shortage::kSessions;
      machine.Book(*victim->claim, -1);
      victims.push_back(victim->key);
      candidates.erase(victim);
    } else if (shortage == Shortage::kSessions && claim.live && frees_sessions) {
      // A refusal of several sessions shows only the least that the cap can be, so it is worth a
      // try.
      machine.session_cap = {};
    } else {
      return {};
    }
  }
  return victims;
}

}  // namespace transcoded::schedule
