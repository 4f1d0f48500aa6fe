#include "server/daemon/schedule/spread.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/status_macros.h"

namespace transcoded {
namespace {

Demand Narrowed(Demand demand, const std::vector<int>& encodes) {
  const std::vector<VideoStage> all = std::exchange(demand.work.encodes, {});
  for (const int encode : encodes) demand.work.encodes.push_back(all[encode]);
  return demand;
}

// How full a card's busiest engines would be with live streams, were it given `encodes`.
double Fullness(const MachineLoad& machine, const Demand& demand, const Option& card,
                const std::vector<int>& encodes) {
  const Work work = Narrowed(demand, encodes).work;
  const Card& can = *machine.devices[card.device].card;
  // At the preset that was asked for, since several cards may manage that.
  Option option = card;
  option.route = ChooseRoute(work, can, can, demand.max_sessions);
  option.cost = EstimateCost(work, option.route, can, can);
  const Claim claim = machine.MakeClaim(option, /*live=*/true, /*own_worker=*/false);
  double fullness = 0;
  for (const Resource resource : {kNvdec, kNvenc}) {
    const Pool& pool = machine.pool(option, resource);
    fullness = std::max(fullness, (pool.live_load + claim.share[resource]) / pool.capacity());
  }
  return fullness;
}

// Dearest first, each onto a card that is in use already if it fits there, since every further card
// decodes the stream again; otherwise onto the card that it leaves emptiest.
std::map<DeviceIndex, std::vector<int>> Deal(const MachineLoad& machine, const Demand& demand,
                                             const std::vector<Option>& cards,
                                             std::vector<int> encodes) {
  std::stable_sort(encodes.begin(), encodes.end(), [&](int a, int b) {
    return Fullness(machine, demand, cards.front(), {a}) >
           Fullness(machine, demand, cards.front(), {b});
  });
  std::map<DeviceIndex, std::vector<int>> hands;
  for (const int encode : encodes) {
    const auto rank = [&](const Option& card) {
      const auto found = hands.find(card.device);
      std::vector<int> hand = found != hands.end() ? found->second : std::vector<int>();
      hand.push_back(encode);
      const double fullness = Fullness(machine, demand, card, hand);
      return std::pair(found == hands.end() || fullness > kLiveFraction, fullness);
    };
    const auto best = std::min_element(cards.begin(), cards.end(),
                                       [&](auto& a, auto& b) { return rank(a) < rank(b); });
    hands[best->device].push_back(encode);
  }
  return hands;
}

}  // namespace

absl::StatusOr<std::vector<LiveShare>> SpreadLive(const MachineLoad& machine, const Demand& demand,
                                                  Seconds now) {
  std::vector<int> all(demand.work.encodes.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<LiveShare> shares{{all, demand}};
  if (all.size() < 2 || demand.device || demand.decode_device) return shares;

  ASSIGN_OR_RETURN(const std::vector<Option> options, ListOptions(machine, demand, now));
  if (options.empty()) return std::vector<LiveShare>();
  std::vector<Option> cards = options;
  std::erase_if(cards, [](const Option& option) { return option.route.sessions() == 0; });
  const auto fits = [&](const Option& card) {
    return Fullness(machine, demand, card, all) <= kLiveFraction;
  };
  if (cards.empty()) return shares;
  if (std::any_of(cards.begin(), cards.end(), fits)) {
    // The placer would let an idle card take it whatever its size.
    for (const Option& card : cards) {
      if (!fits(card)) shares.front().demand.avoid.push_back(card.device);
    }
    return shares;
  }
  if (IsCardExpected(machine, now)) return std::vector<LiveShare>();
  std::map<DeviceIndex, std::vector<int>> hands = Deal(machine, demand, cards, all);
  if (hands.size() < 2) return shares;
  shares.clear();
  for (auto& [device, encodes] : hands) {
    std::sort(encodes.begin(), encodes.end());
    Demand share = Narrowed(demand, encodes);
    if (!shares.empty()) share.work.audio_encodes = 0;
    // Unlike naming the card, this leaves the task free to move.
    for (const Option& other : options) {
      if (other.device != device) share.avoid.push_back(other.device);
    }
    shares.push_back({encodes, std::move(share)});
  }
  return shares;
}

}  // namespace transcoded
