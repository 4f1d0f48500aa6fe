// usage: job_store_bench [postgres://USER@HOST/NAME]
//
// Times the store's calls with 1,000 and with 100,000 jobs stored, on SQLite or in a scratch schema
// of that PostgreSQL. The two sizes take turns, so that other load on the machine falls on both.
// Then it counts the claims, renewals and whole jobs that several nodes get through in a second.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <functional>
#include <thread>

#include "tests/store/test_stores.h"

namespace transcoded {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kRounds = 101;
constexpr int kNodes = 8;
constexpr int kJobsPerNode = 16;
constexpr auto kRunTime = 3s;
constexpr store::Millis kTerm = 1h;

// Four clients' jobs, each with a label. The older half have ended, and the oldest 150 failed.
void Fill(store::JobStore& store, int64_t count) {
  constexpr int64_t kBatch = 500;
  const std::string request(300, 'r');
  store::Database& database = store.database();
  for (int64_t first = 0; first < count; first += kBatch) {
    OrDie(database.Query(R"(
        WITH RECURSIVE numbers (n) AS (SELECT $1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $2)
        INSERT INTO jobs (id, owner, request_id, request, priority, needs, retention, state,
                          webhook_state, created_at)
        SELECT 'j' || (n * 2654435761 % 4294967296), 'client' || (n % 4),
               'r' || n, $3, 0, 'h264,,',
               1000000, CASE WHEN n < 150 THEN 4 WHEN n < $4 THEN 3 ELSE 1 END, 0, {now}
        FROM numbers)",
                         {first, first + kBatch - 1, store::SqlBlob{request}, count / 2}));
  }
  OrDie(
      database.Query("INSERT INTO job_labels SELECT id, CASE WHEN seq <= 450 THEN 'batch=old'"
                     " ELSE 'batch=new' END, owner, state, seq FROM jobs",
                     {}));
  // Autovacuum would, within a minute.
  if (store.shared()) OrDie(database.Query("VACUUM ANALYZE jobs, job_labels, job_counts", {}));
}

void Submit(store::JobStore& store) {
  thread_local std::mt19937_64 random(std::random_device{}());
  const std::string id = std::to_string(random());
  OrDie(store.FindByRequestId("client0", id));
  OrDie(store.Submit({.id = id,
                      .owner = "client0",
                      .request_id = id,
                      .request = std::string(300, 'r'),
                      .needs = "h264,,",
                      .labels = {"batch=new"},
                      .retention = kTerm},
                     INT64_MAX));
}

store::JobLease Claim(store::JobStore& store) {
  const store::JobRecord job =
      OrDie(store.Claim(OrDie(store.ListLanes()).at(0), "node", kTerm, 0)).value();
  return {job.id, job.attempt};
}

std::function<void(store::JobStore&)> Page(const store::JobFilter& filter) {
  return [filter](store::JobStore& store) {
    if (std::ssize(OrDie(store.List(filter))) != filter.limit) std::abort();
  };
}

void Compare(const char* name, store::JobStore& small, store::JobStore& large,
             const std::function<void(store::JobStore&)>& call) {
  std::array<std::vector<double>, 2> times;
  for (int i = 0; i < 2 * kRounds; ++i) {
    const Clock::time_point began = Clock::now();
    call(i % 2 == 0 ? small : large);
    times[i % 2].push_back(std::chrono::duration<double, std::milli>(Clock::now() - began).count());
  }
  for (std::vector<double>& list : times) std::sort(list.begin(), list.end());
  const double with_few = times[0][kRounds / 2];
  const double with_many = times[1][kRounds / 2];
  std::printf("%-32s %9.3f %11.3f %6.2f\n", name, with_few, with_many, with_many / with_few);
}

// Each node has connections of its own, and calls `step` with the leases that it holds.
using Leases = std::vector<std::pair<store::JobLease, std::string>>;
void Sustain(const char* name, const ScratchDatabase& database, int units,
             const std::function<void(store::JobStore&, const Leases&)>& step) {
  std::vector<std::pair<std::unique_ptr<store::JobStore>, Leases>> nodes(kNodes);
  for (auto& [store, leases] : nodes) {
    store = database.OpenStore();
    for (int i = 0; i < kJobsPerNode; ++i) leases.emplace_back(Claim(*store), std::string(40, 'p'));
  }
  std::atomic<int> steps = 0;
  const Clock::time_point began = Clock::now();
  std::vector<std::thread> threads;
  threads.reserve(nodes.size());
  for (const auto& node : nodes) {
    threads.emplace_back([&] {
      // The count keeps a fast server from emptying the queue.
      for (; Clock::now() < began + kRunTime && steps < 20'000; ++steps) {
        step(*node.first, node.second);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  const std::chrono::duration<double> taken = Clock::now() - began;
  std::printf("%-32s %9.0f a second\n", name, steps * units / taken.count());
}

void Run(const std::string& url) {
  const ScratchDatabase few(url);
  const ScratchDatabase many(url);
  const auto small = few.OpenStore();
  const auto large = many.OpenStore();
  Fill(*small, 1'000);
  Fill(*large, 100'000);
  const std::vector<store::JobState> failed{store::JobState::kFailed};
  std::printf("%-32s %9s %11s %6s\n", "median ms", "1,000", "100,000", "ratio");
  Compare("page", *small, *large, Page({}));
  Compare("page, far down", *small, *large, Page({.before_seq = 400}));
  Compare("page of a client", *small, *large, Page({.owner = "client1"}));
  Compare("page of a state", *small, *large, Page({.states = failed}));
  Compare("page of a label", *small, *large, Page({.labels = {"batch=old"}}));
  Compare("page of all three", *small, *large,
          Page({.owner = "client1", .states = failed, .labels = {"batch=old"}, .limit = 30}));
  Compare("submit", *small, *large, Submit);
  Compare("claim", *small, *large, Claim);
  if (url.empty()) return;

  Sustain("claims", many, 1, [](store::JobStore& store, const Leases&) { Claim(store); });
  Sustain("renewals", many, kJobsPerNode,
          [](store::JobStore& store, const Leases& leases) { OrDie(store.Renew(leases, kTerm)); });
  Sustain("jobs, from submit to finish", many, 1, [](store::JobStore& store, const Leases&) {
    Submit(store);
    const store::JobLease lease = Claim(store);
    OrDie(store.SaveCheckpoint(lease, std::string(200, 'c'), 0, true));
    OrDie(store.Finish(lease, store::JobState::kSucceeded, std::string(200, 'o')));
    OrDie(store.Get(lease.id));
  });
}

}  // namespace
}  // namespace transcoded

// NOLINTNEXTLINE(bugprone-exception-escape): ending with the message is what a benchmark should do.
int main(int argc, char** argv) { transcoded::Run(argc > 1 ? argv[1] : ""); }
