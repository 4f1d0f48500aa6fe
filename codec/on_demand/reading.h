#pragma once

#include <memory>

#include "codec/pipeline/pass.h"
#include "codec/plan/on_demand_plan.h"

namespace transcoded::on_demand {

// Opens the job's inputs without measuring them, which no segment has the time for.
absl::Status OpenInputs(media::ByteSource& bytes, const pipeline::JobDescription& job,
                        pipeline::ProbedInput& input);

// One reading of the input for one plan. All that it is made from must outlive it.
class Reading {
 public:
  Reading(const pipeline::ProbedInput& input, const plan::Plan& plan, const plan::Limits& limits,
          media::ProgressTracker& tracker, std::unique_ptr<media::OutputWriter> writer);
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;

  const pipeline::OutputContext& context() const { return context_; }
  absl::StatusOr<pipeline::Report> Finish();

 private:
  media::Timeline timeline_;
  pipeline::TaskOutput output_;
  pipeline::OutputContext context_;
};

}  // namespace transcoded::on_demand
