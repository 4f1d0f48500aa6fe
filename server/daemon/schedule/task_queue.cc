#include "server/daemon/schedule/task_queue.h"

#include <algorithm>

namespace transcoded::schedule {
namespace {

// How many tasks of a kind are looked at.
constexpr size_t kLookahead = 20;

// A task shares its engine, and may get a slow card: it can take this many times its size.
constexpr double kSlowdown = 4;

Seconds SizeOf(const Work& work) {
  Route all_in_hardware{.nvdec = true};
  all_in_hardware.encoders.nvenc.set();
  const Cost cost = EstimateCost(work, all_in_hardware, Card(), Card());
  return RunTime(cost.seconds);
}

}  // namespace

TaskQueue::Kind TaskQueue::KindOf(const Entry& entry) {
  return {entry.demand.live, entry.demand.device.value_or(-1), entry.size < kBriefTask,
          entry.demand.role, entry.demand.remote_input,        entry.demand.client};
}

void TaskQueue::Add(TaskId id, Demand demand, Seconds now) {
  Remove(id);
  const Seconds size = SizeOf(demand.work);
  Entry& entry = entries_[id] = {id, std::move(demand), now, size};
  by_kind_[KindOf(entry)][{-entry.demand.priority, id}] = &entry;
  longest_first_[{-size, id}] = &entry;
  total_size_ += size;
}

void TaskQueue::Remove(TaskId id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  const Entry& entry = found->second;
  const auto kind = by_kind_.find(KindOf(entry));
  kind->second.erase({-entry.demand.priority, id});
  if (kind->second.empty()) by_kind_.erase(kind);
  longest_first_.erase({-entry.size, id});
  total_size_ = entries_.size() > 1 ? std::max(0.0, total_size_ - entry.size) : 0;
  entries_.erase(found);
}

void TaskQueue::OnStart(const Demand& demand) {
  if (demand.role != TaskRole::kAuxiliary) turns_.Take(demand.client);
}

std::vector<TaskQueue::Entry*> TaskQueue::Front(Seconds drain_time) {
  std::vector<Entry*> front;
  if (entries_.empty()) return front;
  // Overtaking is limited to those that came a little earlier, so that nothing starves.
  const Seconds oldest = entries_.begin()->second.arrived;
  const auto urgent = [&](const Entry& entry) {
    return entry.size >= kBriefTask && entry.size * kSlowdown > drain_time &&
           entry.arrived - oldest < entry.size;
  };
  for (const auto& [kind, entries] : by_kind_) {
    auto entry = entries.begin();
    for (size_t i = 0; i < std::min(kLookahead, entries.size()); ++i) {
      front.push_back((entry++)->second);
    }
  }
  auto longest = longest_first_.begin();
  for (size_t i = 0; i < std::min(kLookahead, size()); ++i, ++longest) {
    if (urgent(*longest->second)) front.push_back(longest->second);
  }
  const auto rank = [&](const Entry* entry) {
    return std::tuple(!entry->demand.live, -entry->demand.priority,
                      urgent(*entry) ? -entry->size : 0, entry->id);
  };
  std::sort(front.begin(), front.end(),
            [&](const Entry* a, const Entry* b) { return rank(a) < rank(b); });
  front.erase(std::unique(front.begin(), front.end()), front.end());
  Interleave(front);
  return front;
}

// Within each priority, every client's first task goes before any client's second.
void TaskQueue::Interleave(std::vector<Entry*>& front) const {
  const auto of_first_client = [&](const Entry* entry) {
    return entry->demand.client == front.front()->demand.client;
  };
  if (std::ranges::all_of(front, of_first_client)) return;
  std::map<std::tuple<bool, int, std::string_view>, int> rounds;
  std::vector<std::pair<std::tuple<bool, int, int, uint64_t, TaskId>, Entry*>> ranked;
  for (Entry* entry : front) {
    const Demand& demand = entry->demand;
    const int round = rounds[{demand.live, demand.priority, demand.client}]++;
    ranked.push_back(
        {{!demand.live, -demand.priority, round, turns_.LastOf(demand.client), entry->id}, entry});
  }
  std::ranges::sort(ranked);
  std::ranges::transform(ranked, front.begin(), [](const auto& pair) { return pair.second; });
}

}  // namespace transcoded::schedule
