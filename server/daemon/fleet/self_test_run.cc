#include "server/daemon/fleet/self_test_run.h"

#include <algorithm>
#include <utility>

namespace transcoded::fleet {
namespace {

// Enough for two features that hang in every codec.
constexpr int kMostLostWorkers = 12;

}  // namespace

const transcode::v1::Finding* SelfTestRun::Result::FailureOf(const std::string& check) const {
  const auto found = std::ranges::find_if(findings, [&](const transcode::v1::Finding& finding) {
    return finding.check() == check &&
           finding.severity() == transcode::v1::Finding::SEVERITY_FAILURE;
  });
  return found != findings.end() ? &*found : nullptr;
}

SelfTestRun::SelfTestRun(const FleetOptions& options, Reaper& reaper, wire::CheckGpu request,
                         Seconds now, std::string suspect)
    : options_(options),
      reaper_(reaper),
      request_(std::move(request)),
      suspect_(std::move(suspect)) {
  StartWorker(now);
}

void SelfTestRun::StartWorker(Seconds now) {
  // Each worker sums up all the verdicts so far.
  result_.findings.clear();
  wire::Command command;
  *command.mutable_check_gpu() = request_;
  // It never says that it is ready, so each of its steps has the time that a start has.
  worker_ = std::make_unique<Worker>(options_, reaper_, std::move(command), now);
}

void SelfTestRun::AddVerdict(const wire::Verdict& verdict) {
  *request_.mutable_settled()->add_verdicts() = *untaken_.add_verdicts() = verdict;
  if (suspect_ == verdict.feature()) suspect_.clear();
}

bool SelfTestRun::Poll(Seconds now) {
  for (const wire::Event& event : worker_->Poll(now)) {
    if (event.has_done()) return true;
    if (event.has_finding()) result_.findings.push_back(event.finding());
    if (event.has_speed()) result_.speeds.push_back(event.speed());
    if (event.has_verdict()) AddVerdict(event.verdict());
    if (event.has_testing() || event.has_verdict()) testing_ = event.testing();
    result_.postponed = result_.postponed || event.postponed();
  }
  const std::optional<Worker::Loss>& loss = worker_->loss();
  if (!loss) return false;
  const bool in_a_test = !testing_.empty();
  // One loss may be the host's doing, as when it runs out of memory.
  if (in_a_test && suspect_ == testing_) {
    wire::Verdict verdict;
    verdict.set_feature(testing_);
    verdict.set_detail("its test hung or crashed twice");
    AddVerdict(verdict);
  } else {
    suspect_ = testing_;
  }
  testing_.clear();
  if (!in_a_test || ++lost_workers_ > kMostLostWorkers) {
    result_.loss = loss->status;
    return true;
  }
  StartWorker(now);
  return false;
}

}  // namespace transcoded::fleet
