#include "server/daemon/schedule/spread.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/status_macros.h"

namespace transcoded::schedule {
namespace {

Demand Narrowed(Demand demand, const std::vector<int>& encodes) {
  const std::vector<VideoStage> all = std::exchange(demand.work.encodes, {});
  for (const int encode : encodes) demand.work.encodes.push_back(all[encode]);
  return demand;
}

// How full a card's busiest engines would be with live streams, were it given `encodes`.
double Fullness(const MachineLoad& machine, const Demand& demand, const PlacementOption& card,
                const std::vector<int>& encodes) {
  const Work work = Narrowed(demand, encodes).work;
  const Card& can = *machine.devices[card.device].card;
  // At the preset that was asked for, since several cards may manage that.
  PlacementOption option = card;
  option.route = ChooseRoute(work, can, can, demand.max_sessions);
  option.cost = EstimateCost(work, option.route, can, can);
  const ResourceClaim claim = machine.MakeClaim(option, /*live=*/true, /*own_worker=*/false);
  double fullness = 0;
  for (const Resource resource : {kNvdec, kNvenc, kCudaCores}) {
    const ResourcePool& pool = machine.pool(option, resource);
    fullness = std::max(fullness, (pool.live_load + claim.usage[resource]) / pool.capacity());
  }
  return fullness;
}

// Dearest first, each onto a card that is in use already if it fits there, since every further card
// decodes the stream again; otherwise onto the card that it leaves emptiest.
std::map<DeviceIndex, std::vector<int>> AssignToCards(const MachineLoad& machine,
                                                      const Demand& demand,
                                                      const std::vector<PlacementOption>& cards,
                                                      std::vector<int> encodes) {
  std::stable_sort(encodes.begin(), encodes.end(), [&](int a, int b) {
    return Fullness(machine, demand, cards.front(), {a}) >
           Fullness(machine, demand, cards.front(), {b});
  });
  std::map<DeviceIndex, std::vector<int>> by_card;
  for (const int encode : encodes) {
    const auto rank = [&](const PlacementOption& card) {
      const auto found = by_card.find(card.device);
      std::vector<int> assigned = found != by_card.end() ? found->second : std::vector<int>();
      assigned.push_back(encode);
      const double fullness = Fullness(machine, demand, card, assigned);
      return std::pair(found == by_card.end() || fullness > kLiveFraction, fullness);
    };
    const auto best = std::min_element(cards.begin(), cards.end(),
                                       [&](auto& a, auto& b) { return rank(a) < rank(b); });
    by_card[best->device].push_back(encode);
  }
  return by_card;
}

}  // namespace

absl::StatusOr<std::vector<RenditionGroup>> SpreadLive(const MachineLoad& machine,
                                                       const Demand& demand, Seconds now) {
  std::vector<int> all(demand.work.encodes.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<RenditionGroup> groups{{all, demand}};
  if (all.size() < 2 || demand.device || demand.decode_device) return groups;

  ASSIGN_OR_RETURN(const std::vector<PlacementOption> options, ListOptions(machine, demand, now));
  if (options.empty()) return std::vector<RenditionGroup>();
  std::vector<PlacementOption> cards = options;
  std::erase_if(cards,
                [](const PlacementOption& option) { return option.route.gpu_encodes() == 0; });
  const auto fits = [&](const PlacementOption& card) {
    return Fullness(machine, demand, card, all) <= kLiveFraction;
  };
  if (cards.empty()) return groups;
  if (std::any_of(cards.begin(), cards.end(), fits)) {
    // The placer would let an idle card take it whatever its size.
    for (const PlacementOption& card : cards) {
      if (!fits(card)) groups.front().demand.avoid.push_back(card.device);
    }
    return groups;
  }
  if (IsCardExpected(machine, now)) return std::vector<RenditionGroup>();
  std::map<DeviceIndex, std::vector<int>> by_card = AssignToCards(machine, demand, cards, all);
  if (by_card.size() < 2) return groups;
  groups.clear();
  for (auto& [device, encodes] : by_card) {
    std::sort(encodes.begin(), encodes.end());
    Demand narrowed = Narrowed(demand, encodes);
    if (!groups.empty()) narrowed.work.audio_encodes = 0;
    // Unlike naming the card, this leaves the task free to move.
    for (const PlacementOption& other : options) {
      if (other.device != device) narrowed.avoid.push_back(other.device);
    }
    groups.push_back({encodes, std::move(narrowed)});
  }
  return groups;
}

}  // namespace transcoded::schedule
